// Goroutines that wait for work, beside one that waits for an answer.
package main

import (
	"fmt"
	"net"
	"net/http"
)

func worker(jobs chan int) {
	for range jobs {
	}
}

func awaitAnswer() int { return <-make(chan int) }

func handleOrder() { fmt.Println(awaitAnswer()) }

func main() {
	for i := 0; i < 3; i++ {
		go worker(make(chan int))
	}
	go handleOrder()
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	fmt.Println("ready")
	http.Serve(listener, nil)
}
