// Sleeps while it holds a lock on the file "lock".
package main

import (
	"fmt"
	"os"
	"syscall"
	"time"
)

func main() {
	lock, _ := os.Create("lock")
	defer lock.Close()
	syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
	fmt.Println("ready")
	time.Sleep(time.Hour)
}
