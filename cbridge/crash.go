package main

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"github.com/hsasan/hsasan/interposer"
)

// overrideWrite stands in for each write of Go's runtime, which promises to keep it.
//
//go:linkname overrideWrite runtime.overrideWrite
var overrideWrite func(fd uintptr, p unsafe.Pointer, n int32) int32

// crashLine is the start of our message, then the line that the runtime is printing.
var crashLine struct {
	text         [512]byte
	start, count int
	stderr       *fileID
	status       syscall.Stat_t
}

// fileID is a device and an inode.
type fileID [2]uint64

// claimCrashes turns what cannot be recovered from, such as Go running out of memory, into one
// line that says whose failure it is. A traceback would look like the program's own.
func claimCrashes(stderr *fileID) {
	crashLine.stderr = stderr
	crashLine.start = copy(crashLine.text[:], "=="+strconv.Itoa(os.Getpid())+"==hsasan: "+
		"hsasan itself has failed, not the program (verbosity=1 prints details): ")
	crashLine.count = crashLine.start
	overrideWrite = runtimeWrite
}

// runtimeWrite may run with the runtime in any state, so it cannot allocate or grow its stack.
//
//go:nosplit
func runtimeWrite(fd uintptr, p unsafe.Pointer, n int32) int32 {
	if fd != uintptr(syscall.Stderr) {
		written, _, errno := syscall.RawSyscall(syscall.SYS_WRITE, fd, uintptr(p), uintptr(n))
		if errno != 0 {
			return -int32(errno)
		}
		return int32(written)
	}
	line := &crashLine
	for _, c := range unsafe.Slice((*byte)(p), n) {
		line.text[line.count] = c
		line.count = min(line.count+1, len(line.text)-1)
		if c == '\n' {
			endOfLine()
		}
	}
	return n
}

// endOfLine ends the process at the line that gives the reason, and drops the lines before it.
//
//go:nosplit
func endOfLine() {
	line := &crashLine
	reason := unsafe.String(&line.text[line.start], line.count-line.start)
	if strings.HasPrefix(reason, "fatal error: ") || strings.HasPrefix(reason, "panic: ") || strings.HasPrefix(reason, "SIG") {
		_, _, _ = syscall.RawSyscall(syscall.SYS_FSTAT, uintptr(syscall.Stderr), uintptr(unsafe.Pointer(&line.status)), 0)
		if *line.stderr == (fileID{line.status.Dev, line.status.Ino}) {
			_, _, _ = syscall.RawSyscall(syscall.SYS_WRITE, uintptr(syscall.Stderr), uintptr(unsafe.Pointer(&line.text)), uintptr(line.count))
		}
		_, _, _ = syscall.RawSyscall(syscall.SYS_EXIT_GROUP, interposer.ExitInternal, 0, 0)
	}
	line.count = line.start
}
