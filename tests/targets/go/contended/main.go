// Usage: contended [spin]
// Goroutines queue at mutexes for healthy reasons. With "spin", one also keeps a mutex and runs.
package main

import (
	"net"
	"os"
	"runtime"
	"sync"
	"time"
)

var disk, jobs, bareJobs, door, kept sync.Mutex

func write() {
	disk.Lock()
	defer disk.Unlock()
	time.Sleep(20 * time.Millisecond)
}

func takeJob(queue chan int) int {
	jobs.Lock()
	defer jobs.Unlock()
	return <-queue
}

func takeJobWithoutDefer(queue chan int) {
	bareJobs.Lock()
	<-queue
	bareJobs.Unlock()
}

func admit(listener net.Listener) {
	door.Lock()
	listener.Accept()
	door.Unlock()
}

func spin() {
	kept.Lock()
	defer kept.Unlock()
	go kept.Lock()
	for os.Args != nil {
	}
}

func main() {
	queue := make(chan int)
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	// Go dates a wait that a collection finds from the collection before, which is long ago here.
	runtime.GC()
	time.Sleep(1100 * time.Millisecond)
	for i := 0; i < 4; i++ {
		go func() {
			for {
				write()
			}
		}()
		go takeJob(queue)
		go takeJobWithoutDefer(queue)
		go admit(listener)
	}
	if len(os.Args) > 1 {
		go spin()
	}
	time.Sleep(10 * time.Millisecond)
	os.Stdout.WriteString("ready\n")
	for {
		runtime.GC()
		time.Sleep(1100 * time.Millisecond)
	}
}
