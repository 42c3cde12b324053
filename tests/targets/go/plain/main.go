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

//go:noinline
func middle() {
	inner() // in main.middle
}

//go:noinline
func outer() {
	middle()
}

func main() {
	outer()
}
