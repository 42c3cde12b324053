// Go has no .eh_frame, compresses its DWARF, and keeps goroutine stacks on the heap.
package main

import "syscall"

//go:noinline
func inner() {
	syscall.Write(1, []byte("ready\n"))
	for {
		syscall.Pause()
	}
}

func middle() {
	inner() // in main.middle
}

//go:noinline
func outer() {
	middle() // in main.outer
}

func main() {
	outer()
}
