// Loads the plugin that its argument names, and waits.
package main

import (
	"os"
	"plugin"
	"syscall"
)

func main() {
	if _, err := plugin.Open(os.Args[1]); err != nil {
		panic(err)
	}
	os.Stdout.WriteString("ready\n")
	for {
		syscall.Pause()
	}
}
