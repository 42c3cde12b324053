// Go calls C, which with an argument calls back into Go, twice over. Each call switches stacks.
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
