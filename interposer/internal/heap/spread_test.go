package heap

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
)

// spreadHeap has no shadow, and maps nothing.
func spreadHeap() *Heap {
	h := New(Config{Clock: &order.Clock{}, QuarantineBytes: 256 << 20, MappingLimit: 65530})
	h.AddSlab(SlabClass{SlotSize: 1 << 10}, modelSlab)
	return h
}

// modelAllocate puts a block where ROCr would: after a guard page.
func (h *Heap) modelAllocate(t *testing.T, size uint64) Chunk {
	t.Helper()
	reserved := h.Reserve(size)
	defer h.Settle(reserved)
	require.NotZero(t, reserved)
	_, taken := h.First(mem.SpanOf(reserved, size+2*page))
	require.False(t, taken)
	block := mem.SpanOf(reserved+page, size)
	return h.Insert(Chunk{Block: block, User: block, Slab: modelSlab})
}

func leastGap(chunks []Chunk) uint64 {
	chunks = slices.Clone(chunks)
	slices.SortFunc(chunks, func(a, b Chunk) int { return int(a.Block.Start - b.Block.Start) })
	least := uint64(math.MaxUint64)
	for i := range chunks[1:] {
		least = min(least, uint64(chunks[i+1].Block.Start-chunks[i].Block.End))
	}
	return least
}

func TestGapsCloseAsBuffersMultiply(t *testing.T) {
	h := spreadHeap()
	var live []Chunk
	for _, step := range [][2]uint64{{200, 128 << 30}, {1000, 24 << 30}, {crowdFrom, 5 << 30}, {2 * crowdFrom, 1 << 20}} {
		for uint64(len(live)) < step[0] {
			live = append(live, h.modelAllocate(t, page))
		}
		require.GreaterOrEqual(t, leastGap(live), step[1], "among %d", len(live))
	}
	large := h.modelAllocate(t, crowdedBelow)
	require.Less(t, large.Block.End, mem.Address(estateEnd), "a large buffer is worth a plot")
}

func TestLiveBuffersStayApartAndPlacesAreReused(t *testing.T) {
	random, h := rand.New(rand.NewPCG(3, 4)), spreadHeap()
	var live []Chunk
	for range 20000 {
		if len(live) == 50 {
			i := random.IntN(len(live))
			h.modelFree(live[i].Ref)
			live = slices.Delete(live, i, i+1)
		}
		live = append(live, h.modelAllocate(t, page<<random.IntN(25)))
		require.Greater(t, leastGap(live), uint64(64<<30))
	}
	require.Less(t, len(h.spread.plots), 100)
}

func TestOneBufferAtATimeTouchesLittleAddressSpace(t *testing.T) {
	h, highest := spreadHeap(), mem.Address(0)
	for range 10 * h.quarantine.maxCount {
		c := h.modelAllocate(t, page)
		highest = max(highest, c.Block.End)
		h.modelFree(c.Ref)
	}
	require.Len(t, h.spread.plots, 1)
	require.Less(t, int(highest-h.spread.plots[0].start), 3*h.quarantine.maxCount*2*page)
}

func TestAPlotIsHeldOnlyByAChunk(t *testing.T) {
	h := spreadHeap()
	unused := h.Reserve(page)
	h.Settle(unused)
	c := h.modelAllocate(t, page)
	require.Equal(t, unused+page, c.Block.Start)
	c = h.Insert(c) // as a reservation becomes managed memory
	require.Len(t, h.spread.tenants, 1)
	h.Forget(c.Ref)
	require.Empty(t, h.spread.tenants)
}
