package shadow

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

type mapped struct {
	start, end Address
	id         ID
}

func TestPageMapAgreesWithAList(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var m PageMap
	var list []mapped
	for id := ID(1); id < 3000; id++ {
		start := Address(random.Int64N(1<<(13+random.IntN(34)))) &^ (pageSize - 1)
		added := mapped{start, start + Address(1+random.Int64N(1<<random.IntN(30)))*pageSize, id}
		list = slices.DeleteFunc(list, func(old mapped) bool {
			overlaps := old.start < added.end && added.start < old.end
			if overlaps {
				m.Set(old.start, old.end, 0)
			}
			return overlaps
		})
		m.Set(added.start, added.end, id)
		list = append(list, added)

		for _, probe := range []Address{max(start, 1) - 1, start, added.end - 1, added.end, Address(random.Uint64() >> random.IntN(40))} {
			var at, next, previous mapped
			for _, r := range list {
				if r.start <= probe && probe < r.end {
					at = r
				}
				if r.end > probe && (next.id == 0 || r.start < next.start) {
					next = r
				}
				if r.start <= probe && r.start >= previous.start {
					previous = r
				}
			}
			require.Equal(t, [3]ID{at.id, next.id, previous.id}, [3]ID{m.At(probe), m.Next(probe), m.Previous(probe)}, "%#x", probe)
		}
	}
	for _, r := range list {
		m.Set(r.start, r.end, 0)
	}
	require.Equal(t, node{}, m.root, "empty nodes are released")
}

// BenchmarkLookup looks up a program's working set, and then every chunk, among few chunks and many.
func BenchmarkLookup(b *testing.B) {
	const base, stride = 0x7f0000000000, 2 * pageSize
	for _, size := range [][2]int{{1000, 1000}, {1000000, 1000}, {1000000, 1000000}} {
		chunks, used := size[0], size[1]
		var m PageMap
		var records Arena[[16]uint64]
		for i := range Address(chunks) {
			id, _ := records.New()
			m.Set(base+i*stride, base+i*stride+pageSize, id)
		}
		order := rand.New(rand.NewPCG(5, 6)).Perm(chunks)[:used]
		b.Run(fmt.Sprintf("chunks=%d/used=%d", chunks, used), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if i == used {
					i = 0
				}
				records.Get(m.At(base + Address(order[i])*stride))[0]++
			}
		})
	}
}
