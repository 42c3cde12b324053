package main

import (
	"reflect"
	"unsafe"
)

// Overwrites the pointer that a parked goroutine has to itself, as a wild store might. The channel
// leads to that goroutine through its queue of waiters.
func damage(waitedOn chan int) {
	const word = unsafe.Sizeof(uintptr(0))
	at := func(base unsafe.Pointer, index uintptr) *unsafe.Pointer {
		return (*unsafe.Pointer)(unsafe.Add(base, index*word))
	}
	channel := reflect.ValueOf(waitedOn).UnsafePointer()
	for i := uintptr(4); ; i++ {
		// The queue's first and last waiter are one and the same.
		if waiter := *at(channel, i); waiter != nil && waiter == *at(channel, i+1) {
			goroutine := *at(waiter, 0)
			for j := uintptr(0); ; j++ {
				if *at(goroutine, j) == goroutine {
					*at(goroutine, j) = nil
					return
				}
			}
		}
	}
}
