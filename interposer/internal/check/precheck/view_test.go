package precheck

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/mock/compute"
)

const base, extent = 0x7000_0000, 20 * mem.PageSize

// memory answers with areas that overlap, and that start and end anywhere.
type memory struct {
	content []byte
	reach   mem.Address
}

func (m *memory) areaAt(a mem.Address) (area, bool) {
	all := mem.SpanOf(base, extent)
	return area{Span: mem.Between(a-m.reach, a+m.reach+1).Within(all), watched: all}, all.Has(a)
}

func (m *memory) read(_ *area, at mem.Address, into []byte, _ bool) bool {
	return copy(into, m.content[at-base:]) == len(into)
}

func viewOf(reach mem.Address, room uint64) (*view, *memory, *error) {
	m, failure := &memory{make([]byte, extent), reach}, new(error)
	_, _ = rand.NewChaCha8([32]byte{}).Read(m.content)
	return &view{source: m, window: 2 * mem.PageSize, room: room, fail: func(err error) { *failure = err }}, m, failure
}

func TestAViewKeepsItsOwnWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v, m, failure := viewOf(mem.Address(rapid.IntRange(0, extent).Draw(t, "reach")), extent)
		defer v.close()
		original, expected := bytes.Clone(m.content), bytes.Clone(m.content)
		for _, offset := range rapid.SliceOf(rapid.IntRange(0, extent-1)).Draw(t, "offsets") {
			b := object[byte](v, base+mem.Address(offset))
			require.Equal(t, expected[offset], *b)
			*b, expected[offset] = *b+1, *b+1
		}
		for _, r := range v.regions {
			for _, run := range r.copied {
				require.True(t, bytes.Equal(expected[run.Start-base:run.End-base], r.bytes(run)))
			}
		}
		require.True(t, bytes.Equal(original, m.content))
		require.True(t, v.isCurrent())
		require.NoError(t, *failure)
	})
}

func TestNeighbouringWindowsAreOneMapping(t *testing.T) {
	v, _, _ := viewOf(extent, extent)
	defer v.close()
	var m compute.Mapping
	for _, page := range []compute.Address{4, 0, 2} {
		m, _ = v.Lookup(base + page*mem.PageSize)
	}
	require.Equal(t, [2]compute.Address{base, base + 6*mem.PageSize}, [2]compute.Address{m.Start, m.End})
}

func TestOnlyAChangeToWhatWasCopiedRaisesDoubt(t *testing.T) {
	v, m, failure := viewOf(extent, extent)
	defer v.close()
	v.Lookup(base)
	m.content[2*mem.PageSize]++
	require.True(t, v.isCurrent())
	m.content[1]++
	v.Lookup(base + 2*mem.PageSize)
	require.False(t, v.isCurrent())
	require.Equal(t, errChanged, *failure)
}

func TestAViewStopsAtItsRoom(t *testing.T) {
	v, _, failure := viewOf(extent, 3*mem.PageSize)
	defer v.close()
	_, first := v.Lookup(base)
	_, second := v.Lookup(base + 2*mem.PageSize)
	require.Equal(t, []bool{true, false}, []bool{first, second})
	require.Equal(t, errTooLarge, *failure)
}
