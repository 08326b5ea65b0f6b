package interposer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/hsasan/hsasan/hsabind"
)

func TestAPinBlamesItsOwnBlockAndNoNeighbour(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Uint64Range(1, 5*pageSize)
		before := spanOf(Address(16*pageSize+size.Draw(t, "offset")), size.Draw(t, "before"))
		block := spanOf(before.end, size.Draw(t, "size"))
		after := spanOf(block.end, size.Draw(t, "after"))
		alignment := Address(64) << rapid.IntRange(0, 6).Draw(t, "alignment")
		start, end := block.start&^(alignment-1), roundUp(block.end, alignment)
		for _, pinned := range []span{block, {start, end}, {block.start, end}, {start, block.end}} {
			assert.False(t, holdsPinned(before, pinned))
			assert.False(t, holdsPinned(after, pinned))
			// Within a single page, a rounded pin could be for any of the blocks.
			assert.True(t, holdsPinned(block, pinned) || pinned != block && block.pages().size() == pageSize)
		}
	})
}

func TestABlockOfAPinnedArenaIsNotBlamed(t *testing.T) {
	arena := spanOf(16*pageSize, 64*pageSize)
	assert.False(t, holdsPinned(spanOf(arena.start, 8*pageSize), arena))
	assert.False(t, holdsPinned(spanOf(arena.start+pageSize, 100), arena))
}

func TestPinsThatAdjoinReachAsOne(t *testing.T) {
	s := &Sanitizer{Process: Process{Shared: &Shared{}}}
	for _, r := range []span{{100, 200}, {120, 130}, {200, 300}, {301, 400}} {
		s.addPin(&pin{span: r})
	}
	assert.Equal(t, Address(300), s.pins.reach(125))
	assert.Equal(t, [][2]Address{{100, 300}, {301, 400}}, s.Shared.Watched[:s.Shared.WatchedCount])
}

func TestTheKernelSaysWhatIsMlocked(t *testing.T) {
	memory, err := unix.Mmap(-1, 0, 2*pageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	require.NoError(t, unix.Mlock(memory[:pageSize]))
	start := hsabind.AddressOf(&memory[0])
	assert.True(t, isMlocked(spanOf(start+1, pageSize-1)))
	assert.False(t, isMlocked(spanOf(start+1, pageSize)))
	require.NoError(t, unix.Munmap(memory))
	assert.False(t, isMlocked(spanOf(start, 1)))
}
