package main

import (
	"os"
	"os/signal"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The real-time signals that libc leaves to programs.
const (
	firstRealTime syscall.Signal = 35
	lastRealTime  syscall.Signal = 64
)

func catchSignals() <-chan os.Signal {
	passed := []syscall.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM,
		unix.SIGTERM, unix.SIGCONT, unix.SIGXCPU, unix.SIGVTALRM, unix.SIGWINCH, unix.SIGPWR,
	}
	for s := firstRealTime; s <= lastRealTime; s++ {
		passed = append(passed, s)
	}
	signals := make(chan os.Signal, len(passed))
	for _, s := range passed {
		// What nohup ignored must stay ignored in the program, and catching it would undo that.
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	return signals
}

func forward(signals <-chan os.Signal, child *os.Process) {
	for s := range signals {
		// The terminal sends these to the program too, and mpirun takes a second Ctrl-C as an order to abort.
		if (s == unix.SIGINT || s == unix.SIGQUIT) && leadsForegroundJob() {
			continue
		}
		_ = child.Signal(s) // it may have just ended
	}
}

// leadsForegroundJob is true when a person's shell started us, not a script that may signal us itself.
func leadsForegroundJob() bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(terminal) }()
	group, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	return err == nil && int(group) == os.Getpid()
}

// dieOf ends the command as the program ended, so that its parent sees a signal and not a status.
// It returns only in a container's first process, which the kernel does not let die so.
func dieOf(s syscall.Signal) {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // the core file that matters is the program's
	// signal.Reset would leave Go's handler, which prints a traceback for SIGSEGV and SIGABRT.
	var defaultAction struct{ handler, flags, restorer, mask uint64 }
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(&defaultAction)), 0, unsafe.Sizeof(defaultAction.mask), 0, 0)
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), s)
}
