// Goroutines come and go around one that stays.
package main

import (
	"os"
	"time"
)

func stay(arrived chan bool) {
	arrived <- true
	select {}
}

func main() {
	arrived := make(chan bool)
	go stay(arrived)
	<-arrived
	os.Stdout.WriteString("ready\n")
	for {
		for i := 0; i < 20; i++ {
			go time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Millisecond)
	}
}
