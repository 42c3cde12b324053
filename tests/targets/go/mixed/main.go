// Go calls C, which with an argument calls back into Go, twice over. Each call switches stacks.
// With a second argument the innermost call waits for a channel, and not in a system call.
package main

// void c_outer(int call_back);
import "C"

import (
	"os"
	"syscall"
)

var callbacks int

//export goInner
func goInner() {
	if callbacks++; callbacks == 1 {
		C.c_outer(1)
	}
	syscall.Write(1, []byte("ready\n"))
	if len(os.Args) > 2 {
		<-make(chan int)
	}
	for {
		syscall.Pause()
	}
}

//go:noinline
func outer() {
	C.c_outer(C.int(len(os.Args) - 1))
}

func main() {
	outer()
}
