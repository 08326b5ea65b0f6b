package pagetable

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/compute"
)

func TestUnmappingSplitsAndChangesTheEpoch(t *testing.T) {
	table := New()
	table.Map(compute.Mapping{Start: 0x1000, End: 0x5000, Host: 0x71000, Writable: true})
	epoch := table.Epoch()
	table.Map(compute.Mapping{Start: 0x9000, End: 0xa000, Host: 0x1000})
	assert.Equal(t, epoch, table.Epoch(), "adding a mapping leaves earlier answers right")

	table.Unmap(0x2000, 0x3000)
	assert.NotEqual(t, epoch, table.Epoch())
	_, ok := table.Lookup(0x2fff)
	assert.False(t, ok)
	upper, _ := table.Lookup(0x3000)
	assert.Equal(t, compute.Mapping{Start: 0x3000, End: 0x5000, Host: 0x73000, Writable: true}, upper)
}

func TestRetriesReachHostMemory(t *testing.T) {
	for _, method := range []string{"query", "file"} {
		t.Run(method, func(t *testing.T) {
			const page = 4096
			memory, err := unix.Mmap(-1, 0, 3*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANONYMOUS|unix.MAP_SHARED)
			require.NoError(t, err)
			defer func() { require.NoError(t, unix.Munmap(memory)) }()
			require.NoError(t, unix.Mprotect(memory[page:2*page], unix.PROT_READ))
			require.NoError(t, unix.Mprotect(memory[2*page:], unix.PROT_NONE))
			host := uintptr(unsafe.Pointer(&memory[0]))
			start := compute.Address(host)

			isDevice := false
			finder, err := NewHostMemory(func(uint64) bool { return isDevice })
			require.NoError(t, err)
			if method == "file" {
				finder.maps = nil
			}
			table := New()
			reaches := func(addr compute.Address) bool { _, ok := table.Lookup(addr); return ok }
			assert.False(t, reaches(start))

			table.RetryOn(finder)
			first, _ := table.Lookup(start + 5)
			assert.Equal(t, compute.Mapping{Start: start, End: start + page, Host: host, Writable: true}, first)
			second, _ := table.Lookup(start + page)
			assert.Equal(t, compute.Mapping{Start: start + page, End: start + 2*page, Host: host + page}, second)
			assert.False(t, reaches(start+2*page) || reaches(0) || reaches(1<<60))

			isDevice = true
			assert.False(t, reaches(start))
			isDevice = false
			require.NoError(t, unix.Mprotect(memory, unix.PROT_NONE))
			table.ForgetHost()
			assert.False(t, reaches(start))
		})
	}
}

func BenchmarkLookup(b *testing.B) {
	for _, count := range []compute.Address{1000, 1_000_000} {
		table := New()
		for i := range count {
			table.Map(compute.Mapping{Start: i << 13, End: i<<13 + 4096})
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				table.Lookup(rand.N(count) << 13)
			}
		})
	}
}
