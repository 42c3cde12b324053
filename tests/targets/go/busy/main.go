// Goroutines that never rest, and switch between two chains of calls with frames of equal size:
//
//	rest < leftInner < shared < leftOuter < work
//	rest < rightInner < shared < rightOuter < work
//
// A stack that is torn while it is read mixes left and right.
package main

import (
	"os"
	"runtime"
	"time"
)

type pause func()

var sink []byte

//go:noinline
func rest(p pause) { p() }

//go:noinline
func leftInner(p pause) { rest(p) }

//go:noinline
func rightInner(p pause) { rest(p) }

// The padding keeps the two ends of a chain apart, so that they are not read at one instant.
//
//go:noinline
func shared(inner func(pause), p pause) byte {
	var padding [3000]byte
	padding[len(os.Args)] = 1
	inner(p)
	return padding[len(os.Args)+1]
}

//go:noinline
func leftOuter(p pause) { shared(leftInner, p) }

//go:noinline
func rightOuter(p pause) { shared(rightInner, p) }

//go:noinline
func work(p pause) {
	for {
		leftOuter(p)
		rightOuter(p)
	}
}

func main() {
	ball := make(chan int)
	go work(func() { ball <- 1 })
	go work(func() { <-ball })
	go work(runtime.Gosched)
	go work(func() { time.Now() })
	go work(func() { sink = make([]byte, 100); runtime.Gosched() })
	os.Stdout.WriteString("ready\n")
	select {}
}
