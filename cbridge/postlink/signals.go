package main

import (
	"encoding/binary"
	"errors"
	"syscall"
)

// keepSignalsBlocked edits Go's table of signals. Go unblocks a few asynchronous ones in every
// thread that runs it, with raw system calls. A program that blocks those for sigwait or signalfd
// would lose them, or die of them.
func (l *library) keepSignalsBlocked() error {
	const (
		signals, entrySize      = 65, 24
		notify, panics, unblock = 1 << 0, 1 << 3, 1 << 7
		sigrtmin                = syscall.Signal(34)
	)
	table, err := l.variable("runtime.sigtable")
	if err != nil {
		return err
	}
	flags := func(signal syscall.Signal) uint32 { return binary.LittleEndian.Uint32(table[signal*entrySize:]) }
	if len(table) != signals*entrySize || flags(syscall.SIGSEGV) != panics|unblock || flags(syscall.SIGPROF)&^unblock != notify {
		return errors.New("this Go release lays out runtime.sigtable in a new way")
	}
	for _, signal := range []syscall.Signal{syscall.SIGCHLD, syscall.SIGPROF, syscall.SIGSTKFLT, sigrtmin} {
		binary.LittleEndian.PutUint32(table[signal*entrySize:], flags(signal)&^unblock)
	}
	return nil
}
