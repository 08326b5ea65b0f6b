package procmaps

import (
	"os"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sample = `1000-3000 r-xp 00002000 08:01 77                         /my apps/a.out (deleted)
3000-4000 rw-s 00000000 00:00 0 
4000-5000 ---p 00000000 00:00 0
not a mapping
6000-7000 rw-p 00000000 00:00 0                          [heap]
`

func TestParse(t *testing.T) {
	assert.Equal(t, List{
		{Start: 0x1000, End: 0x3000, Offset: 0x2000, Device: "08:01", Inode: 77, Path: "/my apps/a.out (deleted)", Readable: true, Executable: true},
		{Start: 0x3000, End: 0x4000, Device: "00:00", Readable: true, Writable: true, Shared: true},
		{Start: 0x4000, End: 0x5000, Device: "00:00"},
		{Start: 0x6000, End: 0x7000, Device: "00:00", Path: "[heap]", Readable: true, Writable: true},
	}, Parse(sample))
}

func TestLookups(t *testing.T) {
	list := Parse(sample)
	for address, want := range map[uint64]struct{ start, readable uint64 }{
		0xfff: {}, 0x1000: {0x1000, 0x3000}, 0x3fff: {0x3000, 1}, 0x4000: {0x4000, 0}, 0x5000: {}, 0x6800: {0x6000, 0x800}, 0x7000: {},
	} {
		m, found := list.Find(address)
		assert.Equal(t, want.start != 0, found, "%#x", address)
		assert.Equal(t, want.start, m.Start, "%#x", address)
		assert.Equal(t, want.readable, list.ReadableFrom(address), "%#x", address)
	}
}

func TestReadFindsThisProgram(t *testing.T) {
	program, err := os.Executable()
	require.NoError(t, err)
	m, _ := Read().Find(uint64(reflect.ValueOf(Read).Pointer()))
	assert.Equal(t, program, m.Path)
	assert.True(t, m.Executable && m.IsFile())
}

func FuzzParse(f *testing.F) {
	f.Add(sample, uint64(0x1000))
	f.Fuzz(func(t *testing.T, text string, address uint64) {
		if m, found := Parse(text).Find(address); found {
			require.True(t, m.Start <= address && address < m.End)
		}
	})
}
