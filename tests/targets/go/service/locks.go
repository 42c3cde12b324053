package main

import (
	"fmt"
	"reflect"
	"runtime"
	"sync"
)

// Each goroutine here says what it will wait for, in a line "waits FUNCTION KIND ADDRESS HOLDER".
func expect(function, kind string, object any, holder string) {
	fmt.Printf("waits main.%s %s %#x main.%s\n", function, kind, reflect.ValueOf(object).Pointer(), holder)
}

var (
	global sync.Mutex
	never  = make(chan int)
	placed = make(chan bool)
)

type ledger struct {
	total         int
	left, right   sync.Mutex
	looped, bare  sync.Mutex
	outer, inner  sync.Mutex
	valued        sync.Mutex
	written, read sync.RWMutex
	changed       sync.Cond
	crossing      sync.WaitGroup
}

//go:noinline
func (l *ledger) Close() { l.total++ }

//go:noinline
func rest() { placed <- true; <-never }

func crossLeft(l *ledger) {
	l.left.Lock()
	defer l.left.Unlock()
	l.crossing.Done()
	l.crossing.Wait()
	l.right.Lock()
}

func crossRight(l *ledger) {
	l.right.Lock()
	defer l.right.Unlock()
	l.crossing.Done()
	l.crossing.Wait()
	l.left.Lock()
}

// The Unlock is one of several deferred calls, of which one is not pending.
func holdGlobal(l *ledger) {
	defer l.Close()
	if l.total < 0 {
		defer l.bare.Unlock()
	}
	global.Lock()
	defer global.Unlock()
	defer l.Close()
	rest()
}

func holdInLoop(locks ...*sync.Mutex) {
	for _, lock := range locks {
		lock.Lock()
		defer lock.Unlock()
	}
	rest()
}

func holdBare(l *ledger) {
	l.bare.Lock()
	defer l.bare.TryLock()
	rest()
}

//go:noinline
func take(lock *sync.Mutex) func() { lock.Lock(); return lock.Unlock }

func holdByValue(l *ledger) {
	defer take(&l.valued)()
	rest()
}

// Its claim on the inner lock is void.
func awaitChange(l *ledger) {
	l.outer.Lock()
	defer l.outer.Unlock()
	l.inner.Lock()
	defer l.inner.Unlock()
	placed <- true
	l.changed.Wait()
}

func holdInner(l *ledger) {
	l.inner.Lock()
	defer l.inner.Unlock()
	rest()
}

func holdToWrite(l *ledger) {
	l.written.Lock()
	defer l.written.Unlock()
	rest()
}

// A writer comes between its two readings.
func readTwice(l *ledger) {
	l.read.RLock()
	defer l.read.RUnlock()
	go writeBetween(l)
	for l.read.TryRLock() {
		l.read.RUnlock()
		runtime.Gosched()
	}
	l.read.RLock()
}

func writeBetween(l *ledger) { l.read.Lock() }
func wantGlobal(*ledger)     { global.Lock() }
func wantLooped(l *ledger)   { l.looped.Lock() }
func wantBare(l *ledger)     { l.bare.Lock() }
func wantValued(l *ledger)   { l.valued.Lock() }
func wantOuter(l *ledger)    { l.outer.Lock() }
func wantInner(l *ledger)    { l.inner.Lock() }
func wantToRead(l *ledger)   { l.written.RLock() }
func wantToWrite(l *ledger)  { l.written.Lock() }

func startLockUsers() {
	l := new(ledger)
	l.changed.L = &l.inner
	l.crossing.Add(2)
	go holdInLoop(new(sync.Mutex), &l.looped, new(sync.Mutex))
	<-placed
	for _, hold := range []func(*ledger){holdGlobal, holdBare, holdByValue, awaitChange, holdInner, holdToWrite} {
		go hold(l)
		<-placed
	}
	for _, want := range []func(*ledger){crossLeft, crossRight, readTwice, wantGlobal, wantLooped,
		wantBare, wantValued, wantOuter, wantInner, wantToRead, wantToWrite} {
		go want(l)
	}
	expect("crossLeft", "go-mutex", &l.right, "crossRight")
	expect("crossRight", "go-mutex", &l.left, "crossLeft")
	expect("readTwice", "go-rwmutex", &l.read, "writeBetween")
	expect("writeBetween", "go-rwmutex", &l.read, "readTwice")
	expect("wantGlobal", "go-mutex", &global, "holdGlobal")
	expect("wantLooped", "go-mutex", &l.looped, "holdInLoop")
	expect("wantBare", "go-mutex", &l.bare, "")
	expect("wantValued", "go-mutex", &l.valued, "holdByValue")
	expect("wantOuter", "go-mutex", &l.outer, "awaitChange")
	expect("wantInner", "go-mutex", &l.inner, "holdInner")
	expect("wantToRead", "go-rwmutex", &l.written, "holdToWrite")
	expect("wantToWrite", "go-rwmutex", &l.written, "holdToWrite")
	expect("holdGlobal", "go-channel", never, "")
	expect("awaitChange", "go-cond", &l.changed, "")
}
