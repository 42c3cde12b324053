// Tries to stop the world while another goroutine spins. Under GODEBUG=asyncpreemptoff=1 that never
// ends, and the main goroutine's thread sleeps on the system stack.
package main

import (
	"os"
	"runtime"
	"sync/atomic"
)

var spinning uint32

func spin() {
	atomic.StoreUint32(&spinning, 1)
	for {
	}
}

func main() {
	os.Stdout.WriteString("ready\n")
	go spin()
	for atomic.LoadUint32(&spinning) == 0 {
		runtime.Gosched()
	}
	runtime.ReadMemStats(new(runtime.MemStats))
}
