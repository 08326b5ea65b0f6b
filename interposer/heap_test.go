package interposer

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/shadow"
)

// modelHeap is a sanitizer with a shadow of its own, for made-up chunks at low addresses. They all
// claim to be in one slab, so that nothing is really mapped or unmapped.
func modelHeap(t *testing.T, size int, quarantineBytes uint64) *Sanitizer {
	t.Helper()
	memory, err := unix.Mmap(-1, 0, size/shadow.Granule+pageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(memory)) })
	s := &Sanitizer{}
	s.Shadow = shadow.Attach(shadow.Address(unsafe.Pointer(&memory[0])))
	s.heap.init(s.Shadow, quarantineBytes, 128)
	s.heap.shadowIsRead = true
	s.slabs.add(slabClass{slotSize: slabSize}, 0)
	return s
}

func (s *Sanitizer) modelFree(c *chunk) {
	s.slabs.byID[1].unused = make([]Address, 2) // never full, never empty
	var call Call
	s.beginRelease(&call, c)
	s.finishRelease(&call, c.ref(), true)
}

type modelChunk struct {
	block, user span
	freed       bool
}

func TestChunksAndShadowAgreeWithAModel(t *testing.T) {
	const size, slot, quarantineBytes = 4 << 20, 32 << 10, 128 << 10
	random := rand.New(rand.NewPCG(11, 12))
	s := modelHeap(t, size, quarantineBytes)
	var chunks, quarantine []*modelChunk

	for range 4000 {
		base := Address(1+random.IntN(size/slot-1)) * slot
		switch i := slices.IndexFunc(chunks, func(m *modelChunk) bool { return m.block.start == base }); {
		case i < 0:
			user := spanOf(base+Address(random.IntN(3))*8*Address(random.IntN(100)), 1+random.Uint64N(1<<random.IntN(15)))
			chunks = append(chunks, &modelChunk{block: span{base, roundUp(user.end+16, pageSize)}, user: user})
			s.heap.insert(chunk{block: chunks[len(chunks)-1].block, user: user, slab: 1})
		case !chunks[i].freed:
			chunks[i].freed = true
			s.modelFree(s.heap.at(base))
			quarantine = append(quarantine, chunks[i])
			for len(quarantine) > s.heap.quarantine.maxCount || blockBytes(quarantine) > quarantineBytes {
				chunks = slices.DeleteFunc(chunks, func(m *modelChunk) bool { return m == quarantine[0] })
				quarantine = quarantine[1:]
			}
		}
		require.Equal(t, blockBytes(quarantine), s.heap.quarantine.bytes)

		probed := chunks[random.IntN(len(chunks))]
		for _, a := range []Address{probed.user.start - 1, probed.user.start, probed.user.end - 1, probed.user.end, Address(random.IntN(size))} {
			i := slices.IndexFunc(chunks, func(m *modelChunk) bool { return m.block.has(a) })
			addressable := i < 0 || chunks[i].user.has(a) && !chunks[i].freed
			_, ok, tracked := s.trackedExtent(a, now)
			_, poisoned := s.Shadow.FirstPoisoned(shadow.Address(a), shadow.Address(a)+1)
			require.Equal(t, [3]bool{addressable, i >= 0, !addressable}, [3]bool{ok, tracked, poisoned}, "%#x", a)
		}
	}

	for c := range s.heap.all() {
		s.heap.remove(c)
	}
	_, stale := s.Shadow.FirstPoisoned(0, size)
	require.False(t, stale)
}

func blockBytes(chunks []*modelChunk) (sum uint64) {
	for _, m := range chunks {
		sum += m.block.size()
	}
	return sum
}

func TestChunksCostNoGoHeap(t *testing.T) {
	s := modelHeap(t, 1<<20, 0)
	s.options.MallocContextSize = 30
	pcs := []uintptr{1, 2, 3}
	call := &Call{PCs: &pcs[0], Frames: 3}
	require.Zero(t, testing.AllocsPerRun(1000, func() {
		c := s.heap.insert(chunk{block: span{pageSize, 2 * pageSize}, user: spanOf(pageSize, 100), allocated: s.traceOf(call)})
		s.beginRelease(call, c)
		s.finishRelease(call, c.ref(), true)
	}))
}

func TestFreesTakeEffectInLaunchOrder(t *testing.T) {
	s := modelHeap(t, 1<<20, 0)
	c := s.heap.insert(chunk{block: span{pageSize, 2 * pageSize}, user: spanOf(pageSize, 1024)})
	s.heap.addSubPool(c, spanOf(pageSize, 512))
	usable := func(offset Address, asOf tick) bool {
		_, ok := s.heap.extent(c, pageSize+offset, asOf)
		return ok
	}
	require.True(t, s.heap.addPiece(spanOf(pageSize, 100), trace{}))
	require.Equal(t, []bool{true, false, true}, []bool{usable(99, now), usable(100, now), usable(512, now)})

	early := s.heap.tick()
	s.heap.freePiece(s.heap.pieceAt(pageSize), trace{known: true}, s.heap.tick())
	require.Equal(t, []bool{true, false}, []bool{usable(99, early), usable(99, s.heap.tick())})

	s.heap.addPiece(spanOf(pageSize, 10), trace{})
	require.Equal(t, []bool{true, false}, []bool{usable(99, early), usable(99, s.heap.tick())})
}
