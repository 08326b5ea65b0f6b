package jit

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
	"weak"

	"github.com/hsasan/hsasan/internal/execmem"
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
)

// block is machine code, which stays executable for as long as this is reachable.
type block struct {
	address uintptr
	pattern *gpuevent.Pattern // which a routine that journals puts in its records
}

// installed counts the blocks.
var installed atomic.Uint32

// install finishes the code. Blocks start at different places in their pages, or all would compete for the same lines of cache.
func (t *translator) install() (*block, error) {
	const page, line = 4096, 64
	t.name("")
	code := t.Finish()
	slack := -len(code) & (page - 1) / line
	start := int(installed.Add(1)) * 23 % (slack + 1) * line
	t.padded = append(append(t.padded[:0], make([]byte, start)...), code...)
	memory, err := execmem.Install(t.padded)
	if err != nil {
		return nil, err
	}
	b := &block{address: uintptr(unsafe.Pointer(&memory[start])), pattern: t.pattern}
	runtime.AddCleanup(b, execmem.Release, memory)
	t.writeSymbols(b.address)
	return b, nil
}

// sharedKey is a routine of any kind, with the options that routines depend on.
type sharedKey struct {
	routine  any
	vectors  Vectors
	waveSize int
}

// library has the routines that some translation uses, since making them costs more than most functions do.
var library sync.Map // of sharedKey to weak.Pointer[block]

func (o *Options) keyOf(routine any) sharedKey { return sharedKey{routine, o.Vectors, o.WaveSize} }

// existing returns nil if a routine has not been made.
func (o *Options) existing(routine any) *block {
	if known, ok := library.Load(o.keyOf(routine)); ok {
		return known.(weak.Pointer[block]).Value()
	}
	return nil
}

// shared returns a routine, which emit makes if need be. Two threads may both do so, which is harmless.
func (o *Options) shared(routine any, name string, emit func(t *translator)) (*block, error) {
	if b := o.existing(routine); b != nil {
		return b, nil
	}
	t := newTranslator(*o)
	defer t.release()
	t.name(name)
	emit(t)
	t.emitDeferred()
	b, err := t.install()
	if err == nil {
		key, pointer := o.keyOf(routine), weak.Make(b)
		library.Store(key, pointer)
		runtime.AddCleanup(b, func(key sharedKey) { library.CompareAndDelete(key, pointer) }, key)
	}
	return b, err
}

// addressOf returns where a routine is, and keeps it for as long as the code that is being translated.
func (t *translator) addressOf(routine any, name string, emit func(t *translator)) uintptr {
	b, ok := t.owner.routines[routine]
	if !ok {
		var err error
		if b, err = t.shared(routine, name, emit); err != nil {
			t.err = err
			return 0
		}
		t.owner.routines[routine] = b
	}
	return b.address
}

func (t *translator) call(address uintptr) {
	t.Set(x86.AX, uint64(address))
	t.Call(x86.AX.Direct())
}

// returnTo holds a routine's return address.
const returnTo = x86.R13

// finish ends a routine that has popped its return address, in a way that the CPU predicts.
func (t *translator) finish() {
	t.Push(returnTo)
	t.Return()
}
