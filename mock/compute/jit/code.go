package jit

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// Vectors is a vector extension to translate for. Its value is its width in bytes.
type Vectors int

// The extensions.
const (
	NoVectors Vectors = 0
	AVX2      Vectors = 32
	AVX512    Vectors = 64
)

func (v Vectors) String() string {
	return [...]string{NoVectors: "portable", AVX2: "AVX2", AVX512: "AVX512"}[v]
}

// Widest returns the best extension that this CPU has. It has the narrower ones too.
func Widest() Vectors {
	switch x := &cpu.X86; {
	case !x.HasAVX2 || !x.HasFMA || !x.HasBMI1 || !x.HasBMI2:
		return NoVectors
	case x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512BW:
		return AVX512
	}
	return AVX2
}

// Code is a translated function.
type Code struct {
	entries []uintptr // for each instruction, or 0 where the code cannot be entered
}

// install makes machine code executable, for as long as the result is reachable.
func install(machineCode []byte, offsets []int) (*Code, error) {
	memory, err := unix.Mmap(-1, 0, len(machineCode), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	c := &Code{entries: make([]uintptr, len(offsets))}
	runtime.AddCleanup(c, func(memory []byte) { _ = unix.Munmap(memory) }, memory)
	copy(memory, machineCode)
	if err := unix.Mprotect(memory, unix.PROT_READ|unix.PROT_EXEC); err != nil {
		return nil, err
	}
	for i, offset := range offsets {
		if offset >= 0 {
			c.entries[i] = uintptr(unsafe.Pointer(&memory[offset]))
		}
	}
	return c, nil
}

// Run executes from an instruction on, and returns the first that it did not execute:
// one that is left to the caller, or any at all once the frame's budget is spent.
func (c *Code) Run(f *Frame, index int) int {
	if entry := c.entries[index]; entry != 0 {
		index = enter(entry, f)
		runtime.KeepAlive(c)
	}
	return index
}

// ResetFloatMode gives the calling thread the default rounding and denormal handling. Go's threads
// inherit the program's, which -ffast-math and fesetround change.
func ResetFloatMode()

//go:noescape
func enter(code uintptr, f *Frame) int
