package heap

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/shadow"
)

const page = mem.PageSize

// modelSlab is what made-up chunks claim to be in, so that nothing is really mapped or unmapped.
const modelSlab = 1

// modelHeap has a shadow of its own, for made-up chunks at low addresses.
func modelHeap(t *testing.T, size int, quarantineBytes uint64) *Heap {
	t.Helper()
	memory, err := unix.Mmap(-1, 0, size/shadow.Granule+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(memory)) })
	h := New(Config{
		Clock: &order.Clock{}, Shadow: shadow.Attach(shadow.Address(unsafe.Pointer(&memory[0]))), QuarantineBytes: quarantineBytes, MappingLimit: 128,
	})
	h.ShadowIsRead()
	h.AddSlab(SlabClass{SlotSize: 1 << 10}, modelSlab)
	return h
}

func (h *Heap) modelFree(ref Ref) {
	slab := h.slabs.byBase[modelSlab]
	slab.unused = slab.unused[:2] // never full, never empty
	h.BeginRelease(ref, stack.Trace{Known: true})
	h.FinishRelease(ref, true, mem.Span{})
}

type modelChunk struct {
	Chunk
	freed bool
}

func TestChunksAndShadowAgreeWithAModel(t *testing.T) {
	const size, slot, quarantineBytes = 4 << 20, 32 << 10, 128 << 10
	random := rand.New(rand.NewPCG(11, 12))
	h := modelHeap(t, size, quarantineBytes)
	var chunks, quarantine []*modelChunk

	for range 4000 {
		base := mem.Address(1+random.IntN(size/slot-1)) * slot
		switch i := slices.IndexFunc(chunks, func(m *modelChunk) bool { return m.Block.Start == base }); {
		case i < 0:
			user := mem.SpanOf(base+mem.Address(random.IntN(3)*8*random.IntN(100)), 1+random.Uint64N(1<<random.IntN(15)))
			block := mem.Between(base, mem.RoundUp(user.End+16, page))
			chunks = append(chunks, &modelChunk{Chunk: h.Insert(Chunk{Block: block, User: user, Slab: modelSlab})})
		case !chunks[i].freed:
			chunks[i].freed = true
			h.modelFree(chunks[i].Ref)
			quarantine = append(quarantine, chunks[i])
			for len(quarantine) > h.quarantine.maxCount || blockBytes(quarantine) > quarantineBytes {
				chunks = slices.DeleteFunc(chunks, func(m *modelChunk) bool { return m == quarantine[0] })
				quarantine = quarantine[1:]
			}
		case len(chunks) > 1: // from anywhere in the quarantine
			h.slabs.byBase[modelSlab].unused = h.slabs.byBase[modelSlab].unused[:2]
			h.Vacate(chunks[i].Block)
			quarantine = slices.DeleteFunc(quarantine, func(m *modelChunk) bool { return m == chunks[i] })
			chunks = slices.Delete(chunks, i, i+1)
		}
		require.Equal(t, blockBytes(quarantine), h.quarantine.bytes)

		probed := chunks[random.IntN(len(chunks))].User
		for _, a := range []mem.Address{probed.Start - 1, probed.Start, probed.End - 1, probed.End, mem.Address(random.IntN(size))} {
			want := Untracked
			if i := slices.IndexFunc(chunks, func(m *modelChunk) bool { return m.Block.Has(a) }); i >= 0 {
				want = map[bool]Access{true: Allowed, false: Forbidden}[chunks[i].User.Has(a) && !chunks[i].freed]
			}
			_, access := h.Extent(a, order.Now)
			_, poisoned := h.shadow.FirstPoisoned(shadow.Address(a), shadow.Address(a)+1)
			require.Equal(t, want, access, "%#x", a)
			require.Equal(t, want == Forbidden, poisoned, "%#x", a)
		}
	}

	h.Clear()
	_, stale := h.shadow.FirstPoisoned(0, size)
	require.False(t, stale)
}

func blockBytes(chunks []*modelChunk) (sum uint64) {
	for _, m := range chunks {
		sum += m.Block.Size()
	}
	return sum
}

func onePage(size uint64) Chunk {
	return Chunk{Block: mem.SpanOf(page, page), User: mem.SpanOf(page, size)}
}

func TestChunksCostNoGoHeap(t *testing.T) {
	h := modelHeap(t, 1<<20, 0)
	require.Zero(t, testing.AllocsPerRun(1000, func() { h.modelFree(h.Insert(onePage(100)).Ref) }))
}

func TestAVariablesNameGoesWithIt(t *testing.T) {
	h := modelHeap(t, 1<<20, 0)
	c := h.Insert(onePage(100))
	h.NameVariable(page, "totals")
	require.Equal(t, "totals", h.SnapshotAt(page).Symbol)
	h.modelFree(c.Ref)
	require.Empty(t, h.symbols)
}

func TestFreesTakeEffectInLaunchOrder(t *testing.T) {
	h := modelHeap(t, 1<<20, 0)
	h.Insert(onePage(1024))
	require.True(t, h.AddSubPool(mem.SpanOf(page, 512), false))
	usable := func(offset mem.Address, asOf order.Tick) bool {
		_, access := h.Extent(page+offset, asOf)
		return access == Allowed
	}
	require.True(t, h.AddPiece(mem.SpanOf(page, 100), stack.Trace{}))
	require.Equal(t, []bool{true, false, true}, []bool{usable(99, order.Now), usable(100, order.Now), usable(512, order.Now)})

	early := h.clock.Tick()
	h.FreePiece(page, stack.Trace{Known: true}, false)
	require.Equal(t, []bool{true, false}, []bool{usable(99, early), usable(99, h.clock.Tick())})

	h.AddPiece(mem.SpanOf(page, 10), stack.Trace{})
	require.Equal(t, []bool{true, false}, []bool{usable(99, early), usable(99, h.clock.Tick())})
}
