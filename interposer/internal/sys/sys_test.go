package sys

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

func TestTheKernelSaysWhatIsMlocked(t *testing.T) {
	memory, err := unix.Mmap(-1, 0, 2*mem.PageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	require.NoError(t, unix.Mlock(memory[:mem.PageSize]))
	start := hsabind.AddressOf(&memory[0])
	assert.True(t, IsMlocked(mem.SpanOf(start+1, mem.PageSize-1)))
	assert.False(t, IsMlocked(mem.SpanOf(start+1, mem.PageSize)))
	require.NoError(t, unix.Munmap(memory))
	assert.False(t, IsMlocked(mem.SpanOf(start, 1)))
}
