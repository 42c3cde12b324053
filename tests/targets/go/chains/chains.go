// Usage: chains computes | crosses | naps | returns [report-signals]
//
// The thread named "busy" keeps changing between chains of calls, which the comments describe for
// tearing.bash. "computes" stays in Go, and the others call C: to compute, to sleep, or to be
// called back. Frames on the left and on the right have equal sizes, so that a torn stack mixes them.
package main

/*
#include <poll.h>
#include <time.h>

#define FRAME static __attribute__((noipa))
#define KEEP __asm__ volatile("")

extern void backLeft(long), backRight(long);

FRAME void count(long turns)
{
	while (turns--) KEEP;
}

FRAME void cLeft(long turns)
{
	count(turns); KEEP; // cLeft calls count
}

FRAME void cRight(long turns)
{
	count(turns); KEEP; // cRight calls count
}

FRAME void doze(void)
{
	nanosleep(&(struct timespec){0, 1000000}, 0); KEEP; // doze runs nanosleep
}

FRAME void watch(void)
{
	poll(0, 0, 1); KEEP; // watch runs \bp?poll\b
}

FRAME void viaLeft(long turns)
{
	backLeft(turns); KEEP; // viaLeft calls backLeft
}

FRAME void viaRight(long turns)
{
	backRight(turns); KEEP; // viaRight calls backRight
}
*/
import "C"

import (
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

var total int
var sink []byte

var busy int

func nameThread(tid int, name string) {
	os.WriteFile("/proc/self/task/"+strconv.Itoa(tid)+"/comm", []byte(name), 0)
}

// The name follows the goroutine. One that is locked to its thread would need no name, but each
// preemption would then leave that thread asleep in the scheduler.
func claimThread() {
	if tid := syscall.Gettid(); tid != busy {
		nameThread(tid, "busy") // claimThread calls nameThread
		// A new thread inherits its name.
		threads, _ := os.ReadDir("/proc/self/task")
		for _, thread := range threads {
			if other, _ := strconv.Atoi(thread.Name()); other != tid {
				nameThread(other, "idle") // claimThread calls nameThread
			}
		}
		busy = tid
	}
}

//go:noinline
func add(turns C.long) {
	for ; turns > 0; turns-- {
		total += int(turns)
	}
}

// The clock and a large allocation each take the thread to the system stack.
//
//go:noinline
func goLeft(turns C.long) {
	add(turns) // goLeft calls add
	time.Now()
}

//go:noinline
func goRight(turns C.long) {
	add(turns) // goRight calls add
	if turns > short {
		sink = make([]byte, 1<<16)
	}
}

//export backLeft
func backLeft(turns C.long) {
	add(turns) // backLeft calls add
}

//export backRight
func backRight(turns C.long) {
	add(turns) // backRight calls add
}

//go:noinline
func left(mode string, turns C.long) {
	switch mode {
	case "computes":
		goLeft(turns) // left calls goLeft
	case "crosses":
		C.cLeft(turns) // left calls cLeft
	case "naps":
		C.doze() // left calls doze
	case "returns":
		C.viaLeft(turns) // left calls viaLeft
	}
}

//go:noinline
func right(mode string, turns C.long) {
	switch mode {
	case "computes":
		goRight(turns) // right calls goRight
	case "crosses":
		C.cRight(turns) // right calls cRight
	case "naps":
		C.watch() // right calls watch
	case "returns":
		C.viaRight(turns) // right calls viaRight
	}
}

// A thread that has put its goroutine aside has no chain:
// the scheduler begins in runtime\.(mcall|morestack)(\.abi0)?

// A chain lasts a few microseconds, and now and then a millisecond.
const short, long = 10_000, 2_000_000

func reportSignals() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGURG, syscall.SIGWINCH)
	go func() {
		for received := range signals {
			os.Stdout.WriteString(received.String() + "\n")
		}
	}()
}

func main() {
	if len(os.Args) > 2 {
		reportSignals()
	}
	claimThread()
	os.Stdout.WriteString("ready\n")
	for round := 1; ; round++ {
		turns := C.long(short)
		if round%200 == 0 {
			turns = long
		}
		if round%200 == 100 {
			claimThread() // main calls claimThread
		}
		left(os.Args[1], turns)  // main calls left
		right(os.Args[1], turns) // main calls right
	}
}
