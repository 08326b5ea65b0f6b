// A Go program that calls the library named by its argument, and so holds a second Go runtime.
package main

// #include <dlfcn.h>
// static void run(const char *path) { ((void (*)(void))dlsym(dlopen(path, RTLD_NOW), "guest_work"))(); }
import "C"

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

func main() {
	C.run(C.CString(os.Args[1]))

	// Signals, preemption and faults must still reach this program's own runtime.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	syscall.Kill(os.Getpid(), syscall.SIGUSR1)
	<-signals

	spinning := make(chan bool)
	go func() {
		for close(spinning); ; {
		}
	}()
	<-spinning
	runtime.GC()

	defer func() { recover() }()
	var nothing *int
	os.Exit(*nothing)
}
