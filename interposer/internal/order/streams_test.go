package order

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// The model keeps, for each stream, each event and the host, the whole set of operations before it.
func TestGraphAgreesWithSetsOfOperations(t *testing.T) {
	const streams, events = 4, 3
	type set = map[Point]bool
	random := rand.New(rand.NewPCG(13, 14))
	for range 100 {
		g, host := NewGraph(), set{}
		before, stands := [streams]set{{}, {}, {}, {}}, [events]set{}
		var operations []Point
		for range 50 {
			s, e := random.IntN(streams), Event(random.IntN(events))
			stream := Stream{Handle: uintptr(s)}
			switch choice := random.IntN(24); {
			case choice < 9:
				operations = append(operations, g.Enqueue(stream))
				before[s][operations[len(operations)-1]] = true
			case choice < 15:
				g.Record(e, stream)
				stands[e] = maps.Clone(before[s])
			case choice < 21:
				g.Wait(stream, e)
				maps.Copy(before[s], stands[e])
			case choice == 21:
				g.FinishedStream(stream)
				maps.Copy(host, before[s])
			case choice == 22:
				g.FinishedEvent(e)
				maps.Copy(host, stands[e])
			default:
				g.FinishedAll(func(other Stream) bool { return other.Handle%2 == stream.Handle%2 })
				maps.Copy(host, before[s%2])
				maps.Copy(host, before[s%2+2])
			}
			for _, op := range operations {
				if g.Done(op) != host[op] || g.Precedes(op, stream) != (host[op] || before[s][op]) {
					require.Failf(t, "wrong order", "%v against stream %d", op, s)
				}
			}
		}
	}
}
