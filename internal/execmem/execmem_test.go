package execmem

import (
	"bytes"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/hsasan/hsasan/internal/procmaps"
)

func TestCodeIsExecutableAndInTheRange(t *testing.T) {
	code, err := Install([]byte{0xc3})
	require.NoError(t, err)
	defer Release(code)
	address := uintptr(unsafe.Pointer(&code[0]))
	start, end := Range()
	require.True(t, start <= address && address < end)
	mapping, _ := procmaps.Read().Find(uint64(address))
	require.True(t, mapping.Executable && !mapping.Writable)
}

func TestCodeStaysApartAndAllRoomComesBack(t *testing.T) {
	const size = 16 * pageSize
	rapid.Check(t, func(t *rapid.T) {
		a := newArena(size)
		defer func() { _ = unix.Munmap(a.memory) }()
		type installed struct{ code, copy []byte }
		var slots [8]*installed
		empty := func(slot int) {
			if old := slots[slot]; old != nil {
				require.True(t, bytes.HasPrefix(old.copy, old.code))
				a.release(old.copy)
			}
			slots[slot] = nil
		}
		for step, slot := range rapid.SliceOfN(rapid.IntRange(0, len(slots)-1), 1, 40).Draw(t, "slots") {
			empty(slot)
			code := bytes.Repeat([]byte{byte(step + 1)}, rapid.IntRange(1, 4*pageSize).Draw(t, "size"))
			if pages, err := a.install(code); err == nil {
				slots[slot] = &installed{code, pages}
			}
		}
		for slot := range slots {
			empty(slot)
		}
		_, err := a.install(make([]byte, size))
		require.NoError(t, err)
		_, err = a.install([]byte{0xc3})
		require.ErrorIs(t, err, ErrFull)
	})
}
