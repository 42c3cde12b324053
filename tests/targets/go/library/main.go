// A library for C and Python, whose calls wait inside Go. It can also be built as a plugin.
package main

import "C"

import "os"

var replies = make(chan int)

//go:noinline
func awaitReply() { <-replies }

//export Start
func Start(count C.int) {
	started := make(chan int)
	for i := C.int(0); i < count; i++ {
		go func() {
			started <- 1
			awaitReply()
		}()
		<-started
	}
}

//export Request
func Request() {
	os.Stdout.WriteString("ready\n")
	awaitReply()
}

func main() {}
