package arena

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func contents(b *Block) []byte { return unsafe.Slice(at[byte](b.Host()), b.Size()) }

func filledWith(b *Block, value byte) bool {
	return bytes.Count(contents(b), []byte{value}) == int(b.Size())
}

func allocate(t *testing.T, a *Arena, pages uint64, value byte) *Block {
	t.Helper()
	b, err := a.Allocate(pages * pageSize)
	require.NoError(t, err)
	require.True(t, filledWith(b, 0), "fresh memory")
	copy(contents(b), bytes.Repeat([]byte{value}, int(b.Size())))
	return b
}

func residentBytes(t *testing.T, a *Arena) int64 {
	t.Helper()
	var status unix.Stat_t
	require.NoError(t, unix.Fstat(a.slabs[0].fd, &status))
	return status.Blocks * 512
}

func TestBlocksAreFreshDisjointAndReturned(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var a Arena
	var live [50]*Block
	for range 2000 {
		i := random.IntN(len(live))
		if live[i] != nil {
			require.True(t, filledWith(live[i], byte(1+i)))
			a.Release(live[i])
		}
		live[i] = allocate(t, &a, 1+random.Uint64N(9), byte(1+i))
	}
	for _, b := range live {
		a.Release(b)
	}
	assert.Zero(t, residentBytes(t, &a))
	assert.Equal(t, 1, a.slabs[0].free.bySize.Len(), "free space is in one piece again")
}

func TestUntouchedBlocksCostNothing(t *testing.T) {
	var a Arena
	_, err := a.Allocate(16 << 30)
	require.NoError(t, err)
	assert.Zero(t, residentBytes(t, &a))
	_, err = a.Allocate(1 << 62)
	assert.ErrorIs(t, err, unix.ENOMEM)
}

func TestMapSharesThePages(t *testing.T) {
	var a Arena
	b := allocate(t, &a, 2, 1)
	addr, err := b.Map(0, pageSize, pageSize, unix.PROT_READ|unix.PROT_WRITE)
	require.NoError(t, err)
	defer Unmap(addr, pageSize)
	*at[byte](addr) = 9
	assert.Equal(t, byte(9), contents(b)[pageSize])
	_, err = b.Map(0, pageSize, 2*pageSize, unix.PROT_READ)
	assert.ErrorIs(t, err, unix.EINVAL)
}

// Locks belong to open files, not to processes, so a second arena acts as another process's.
func TestImportOutlivesTheExportersRelease(t *testing.T) {
	var exporter, importer Arena
	label := Label{GPU: 1, Flags: 2, UserFlags: 3}
	original := allocate(t, &exporter, 2, 7)
	token, err := exporter.Export(original, label)
	require.NoError(t, err)
	imported, got, err := importer.Import(token)
	require.NoError(t, err)
	assert.Equal(t, label, got)
	again, _, err := importer.Import(token)
	require.NoError(t, err)
	importer.Release(again)

	exporter.Release(original)
	exporter.Release(allocate(t, &exporter, 2, 8))
	assert.True(t, filledWith(imported, 7))

	importer.Release(imported)
	assert.Empty(t, importer.slabs)
	successor := allocate(t, &exporter, 2, 9)
	assert.Equal(t, original.offset, successor.offset, "the space is reused")
	_, err = exporter.Export(successor, label)
	require.NoError(t, err)
	for _, a := range []*Arena{&exporter, &importer} {
		_, _, err = a.Import(token)
		assert.ErrorIs(t, err, unix.EINVAL, "a stale token")
	}
}

func TestDescriptorKeepsABlockAlive(t *testing.T) {
	var exporter, importer Arena
	allocate(t, &exporter, 1, 1)
	original := allocate(t, &exporter, 3, 7)
	fd, err := exporter.ExportFile(original, Label{})
	require.NoError(t, err)
	exporter.Release(original)
	for _, a := range []*Arena{&importer, &exporter} {
		imported, _, err := a.ImportFile(fd)
		require.NoError(t, err)
		exporter.Release(allocate(t, &exporter, 3, 8))
		assert.True(t, filledWith(imported, 7))
		a.Release(imported)
	}
	require.NoError(t, unix.Close(fd))
	assert.Equal(t, original.offset, allocate(t, &exporter, 3, 9).offset)
}

func TestRefusesWhatWasNotExported(t *testing.T) {
	var a Arena
	fd, err := unix.MemfdCreate("other", 0)
	require.NoError(t, err)
	defer unix.Close(fd)
	_, _, err = a.ImportFile(fd)
	assert.ErrorIs(t, err, unix.EINVAL)
	_, _, err = a.Import(Token{})
	assert.ErrorIs(t, err, unix.EINVAL)
}
