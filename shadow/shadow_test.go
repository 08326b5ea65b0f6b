package shadow

import (
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

// describing returns a shadow for the addresses below size.
func describing(size int) Memory {
	return Attach(Address(unsafe.Pointer(&region[byte](size/Granule + 1)[0])))
}

func TestShadowHasASansLayout(t *testing.T) {
	m := describing(4096)
	m.Poison(100, 128, HeapRedzone)
	require.Equal(t, []byte{0, 4, 0xfa, 0xfa, 0xfa, 0}, m.bytes(88, 136))
	require.Equal(t, HeapRedzone, m.PoisonAt(101))

	m.Poison(256, 270, HeapFreed)
	require.Equal(t, []byte{0xfd, 0}, m.bytes(256, 272), "a granule cannot start with forbidden bytes")
}

func TestShadowAgreesWithAByteModel(t *testing.T) {
	const size, window = 1 << 21, 4096
	random := rand.New(rand.NewPCG(1, 2))
	m, poisoned := describing(size), make([]bool, size)
	for range 300 {
		start := Address(random.IntN(size))
		end := min(size, (start+Address(random.IntN(1<<random.IntN(21)))+Granule)&^(Granule-1))
		m.Clear(start, end)
		clear(poisoned[start&^(Granule-1) : end])
		if random.IntN(2) == 0 {
			m.Poison(start, end, HeapRedzone)
			for i := start; i < end; i++ {
				poisoned[i] = true
			}
		}
		for range 20 {
			from := min(size-1, max(start, 300)-Address(random.IntN(300))+Address(random.IntN(2))*(end-start))
			to, want := min(size, from+Address(random.IntN(600))), from
			for want < to && !poisoned[want] {
				want++
			}
			got, found := m.FirstPoisoned(from, to)
			require.Equal(t, want < to, found)
			require.True(t, !found || got == want)

			low, high, ok := m.Extent(from, window)
			require.Equal(t, !poisoned[from], ok)
			require.True(t, !ok || low <= from && from < high)
			require.False(t, ok && contains(poisoned[low:high]))
		}
	}
}

func contains(poisoned []bool) bool {
	for _, p := range poisoned {
		if p {
			return true
		}
	}
	return false
}

func TestAbsentShadowIgnoresEverything(t *testing.T) {
	var m Memory
	m.Poison(0, 4096, HeapFreed)
	_, found := m.FirstPoisoned(0, 4096)
	require.False(t, found)
}

func TestTheShadowHasNoShadow(t *testing.T) {
	m := Attach(Offset)
	require.Nil(t, m.bytes(Offset, Offset+8))
	require.Nil(t, m.bytes(1<<40, 1<<40+8))
	require.Nil(t, m.bytes(1<<47, 1<<47+8))
}
