package race

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// Accesses of one site vary in their lanes, their pattern and their 4 GiB, so that patterns are both reused and replaced.
func TestFootprintsCoverExactlyTheLanesBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, size := range []uint32{1, 2, 4, 12, 16} {
		at := &site{patterns: [2]*gpuevent.Pattern{gpuevent.OneAddress, gpuevent.OneAddress}}
		for range 300 {
			a := &gpuevent.Access{Size: size, Base: 1 << 40, Low: new(alu.Lanes), High: new(alu.Lanes)}
			a.Lanes = []uint64{1<<64 - 1, 1<<32 - 1, random.Uint64(), 1 << random.IntN(64)}[random.IntN(4)]
			origin, form := []uint32{random.Uint32N(4096), 1<<32 - 100}[random.IntN(2)], random.IntN(5)
			want := map[uint64]bool{}
			for lane := range alu.EachLane(a.Lanes) {
				element := [...]int{lane, lane / 4, 63 - lane, lane%16 + lane/16*100, random.IntN(80)}[form]
				address := uint64(origin) + uint64(element)*uint64(size)
				a.Low[lane], a.High[lane] = uint32(address), uint32(address>>32)
				for i := range uint64(size) {
					want[a.Base+address+i] = true
				}
			}
			got := map[uint64]bool{}
			for lanes := a.Lanes; lanes != 0; {
				f := at.footprint(a, lanes, new(accessLog))
				lanes &^= f.Active
				for r := f.Runs(); r.More(); {
					first, count := r.Next()
					c := cell(0).from(first, f.Address(first), size)
					for address := f.Address(first); address < f.Address(first)+uint64(count)*uint64(size); address++ {
						lane, start := c.laneAt(address, size)
						if !hullOf(f, size).holds(address) || a.Lanes>>lane&1 == 0 || uint64(a.Address(lane)) != start {
							t.Fatalf("%#x is given to lane %d at %#x, in %+v", address, lane, start, hullOf(f, size))
						}
						got[address] = true
					}
				}
			}
			require.Equal(t, want, got)
		}
	}
}
