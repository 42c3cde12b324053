// Usage: service [PRODUCERS [damage | locks | exit]]
// A service with a goroutine in each kind of wait, two of them deadlocked. Before it says that it
// is ready, it prints the runtime's own dump of them.
package main

import (
	"bytes"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"
)

type account struct{ sync.Mutex }

type queue[T any] struct{ items chan T }

//go:noinline
func (q *queue[T]) take() T { return <-q.items }

func offer(full chan int) {
	full <- 1 // in main.offer
}

//go:noinline
func produce(full chan int) {
	offer(full) // in main.produce
}

//go:noinline
func transfer(from, to *account, bothHold *sync.WaitGroup) {
	from.Lock()
	bothHold.Done()
	bothHold.Wait()
	to.Lock()
}

//go:noinline
func descend(depth int, never chan int) int {
	if depth == 0 {
		return <-never
	}
	return descend(depth-1, never) + 1
}

//go:noinline
func fault(nowhere *int, never chan int) int {
	defer func() { <-never }()
	return *nowhere
}

//go:noinline
func readPipe() {
	var ends [2]int
	syscall.Pipe(ends[:])
	syscall.Read(ends[0], make([]byte, 1))
}

//go:noinline
func poll() {
	reader, writer, _ := os.Pipe()
	reader.Read(make([]byte, 1))
	writer.Close()
}

//go:noinline
func choose(a, b chan int) {
	select {
	case <-a:
	case <-b:
	}
}

func startAll(producers int, chosen chan int) {
	full, never := make(chan int), make(chan int)
	for i := 0; i < producers; i++ {
		go produce(full) // in main.startAll
	}
	var a, b account
	var bothHold sync.WaitGroup
	bothHold.Add(2)
	go transfer(&a, &b, &bothHold)
	go transfer(&b, &a, &bothHold)
	go (&queue[string]{make(chan string)}).take()
	go descend(40, never)
	go fault(nil, never)
	go readPipe()
	go poll()
	go choose(never, chosen)
	go time.Sleep(time.Hour)
}

func settledDump() []byte {
	space := make([]byte, 16<<20)
	for last := ""; ; time.Sleep(10 * time.Millisecond) {
		dump := space[:runtime.Stack(space, true)]
		others := string(dump[bytes.Index(dump, []byte("\n\n")):])
		if others == last && !bytes.Contains(dump, []byte("[runnable")) &&
			bytes.Contains(dump, []byte("[IO wait")) && bytes.Count(dump, []byte("[syscall")) == 1 {
			return dump
		}
		last = others
	}
}

func main() {
	producers := 100
	if len(os.Args) > 1 {
		producers, _ = strconv.Atoi(os.Args[1])
	}
	chosen := make(chan int)
	startAll(producers, chosen)
	last := os.Args[len(os.Args)-1]
	if last == "locks" || last == "exit" {
		startLockUsers()
	}
	os.Stdout.Write(settledDump())
	// The second collection is the first to record since when a goroutine has waited.
	runtime.GC()
	runtime.GC()
	switch last {
	case "damage":
		damage(chosen)
	case "exit":
		time.AfterFunc(4*time.Second, func() { os.Exit(0) })
	}
	os.Stdout.WriteString("\nready\n")
	for {
		syscall.Pause()
	}
}
