package pin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

const page = mem.PageSize

func TestAPinBlamesItsOwnBlockAndNoNeighbour(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Uint64Range(1, 5*page)
		before := mem.SpanOf(mem.Address(16*page+size.Draw(t, "offset")), size.Draw(t, "before"))
		block := mem.SpanOf(before.End, size.Draw(t, "size"))
		after := mem.SpanOf(block.End, size.Draw(t, "after"))
		alignment := mem.Address(64) << rapid.IntRange(0, 6).Draw(t, "alignment")
		start, end := block.Start&^(alignment-1), mem.RoundUp(block.End, alignment)
		for _, pinned := range []mem.Span{block, mem.Between(start, end), mem.Between(block.Start, end), mem.Between(start, block.End)} {
			p := Pin{Span: pinned}
			assert.False(t, p.TakenFor(before))
			assert.False(t, p.TakenFor(after))
			// Within a single page, a rounded pin could be for any of the blocks.
			assert.True(t, p.TakenFor(block) || pinned != block && block.Pages().Size() == page)
		}
	})
}

func TestABlockOfAPinnedArenaIsNotBlamed(t *testing.T) {
	arena := Pin{Span: mem.SpanOf(16*page, 64*page)}
	assert.False(t, arena.TakenFor(mem.SpanOf(arena.Start, 8*page)))
	assert.False(t, arena.TakenFor(mem.SpanOf(arena.Start+page, 100)))
}

func TestPinsThatAdjoinReachAsOne(t *testing.T) {
	s := &Set{Shared: &call.Shared{}}
	for _, r := range [][2]mem.Address{{100, 200}, {120, 130}, {200, 300}, {301, 400}} {
		s.Add(&Pin{Span: mem.Between(r[0], r[1])})
	}
	assert.Equal(t, mem.Address(300), s.Reach(125))
	assert.Equal(t, [][2]mem.Address{{100, 300}, {301, 400}}, s.Shared.Watched[:s.Shared.WatchedCount])
}
