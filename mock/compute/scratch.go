package compute

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
)

// stackWindow is added to where a wave's scratch is in this process to give its GPU address,
// which no mapping can then have. LLVM's code reaches scratch only by offset, but GCC's
// takes the address from the buffer descriptor and keeps a plain stack there.
const stackWindow = gpuevent.StackWindow

// scratchMemory is the scratch of one wave's lanes.
type scratchMemory struct{ words []uint32 }

// newScratch maps a large one, so that only what is touched costs anything.
func newScratch(words int) *scratchMemory {
	const mapFrom = 16 << 10
	s := &scratchMemory{}
	if words >= mapFrom {
		memory, err := unix.Mmap(-1, 0, 4*words, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
		if err == nil {
			runtime.AddCleanup(s, func(memory []byte) { _ = unix.Munmap(memory) }, memory)
			s.words = unsafe.Slice((*uint32)(unsafe.Pointer(&memory[0])), words)
		}
	}
	s.words = aligned(s.words, words)
	return s
}

func (w *wave) reserveScratch(size uint32) {
	if words := int(size+segmentSlack) / 4 * alu.WaveSize; w.scratch == nil || len(w.scratch.words) < words {
		w.scratch = newScratch(words)
	}
	w.Scratch = jit.Segment{Host: hostAddress(w.scratch.words), Size: uint64(size)}
}

func (w *wave) scratchAddress() uint64 { return stackWindow + uint64(w.Scratch.Host) }

// stackAt finds an address in the scratch of any resident wave, as waves pass each other pointers to their stacks.
func (w *worker) stackAt(addr uint64) (region, bool) {
	for _, g := range w.resident {
		for _, wave := range g.waves {
			start := wave.scratchAddress()
			span := jit.Span{Start: start, End: start + wave.Scratch.Size*alu.WaveSize, ToHost: 1<<64 - stackWindow}
			if span.Holds(addr, 1) {
				return region{span, true}, true
			}
		}
	}
	return region{}, false
}
