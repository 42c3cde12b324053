// Usage: crowd COUNT
// That many goroutines wait on a channel, at eight different depths.
package main

import (
	"os"
	"strconv"
	"sync"
	"time"
)

//go:noinline
func descend(depth int, arrived *sync.WaitGroup, never chan int) int {
	if depth > 0 {
		return descend(depth-1, arrived, never) + 1
	}
	arrived.Done()
	return <-never
}

func main() {
	count, _ := strconv.Atoi(os.Args[1])
	never := make(chan int)
	var arrived sync.WaitGroup
	arrived.Add(count)
	for i := 0; i < count; i++ {
		go descend(i%8, &arrived, never)
	}
	arrived.Wait()
	time.Sleep(100 * time.Millisecond)
	os.Stdout.WriteString("ready\n")
	time.Sleep(time.Hour)
}
