// Serves HTTP at the address that it is given, and counts the requests under a lock.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"sync"
)

func main() {
	var lock sync.Mutex
	requests := 0
	log.Fatal(http.ListenAndServe(os.Args[1], http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		lock.Lock()
		defer lock.Unlock()
		requests++
		fmt.Fprintln(out, requests)
	})))
}
