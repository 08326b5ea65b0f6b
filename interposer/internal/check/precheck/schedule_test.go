package precheck

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

func launchOf(name string, groups uint32, arguments uint64) *work.Dispatch {
	return &work.Dispatch{
		Launch: work.Launch{Kernel: &code.Kernel{Kernel: &codeobject.Kernel{Name: name}}},
		Grid:   [3]uint32{groups}, Workgroup: [3]uint16{1}, ArgumentDigest: arguments,
	}
}

// simulation is a program that waits for each launch, on a clock of its own.
type simulation struct {
	*schedule
	now time.Time
}

func simulate() *simulation { return &simulation{schedule: newSchedule(true, time.Time{})} }

// launch reports whether it had a trial, which takes as long as it needs or may.
func (s *simulation) launch(d *work.Dispatch, needs, onGPU time.Duration) bool {
	defer func() { s.now = s.now.Add(onGPU) }()
	turn, admitted := s.admit(d, s.now)
	if !admitted || !s.start(&turn, s.now) {
		return false
	}
	s.end(turn, min(needs, turn.limit))
	s.now = s.now.Add(min(needs, turn.limit))
	return true
}

func TestWhatIsNewIsSampled(t *testing.T) {
	s := simulate()
	var tried []int
	for i := 1; i <= 300; i++ {
		d := launchOf("k", 10, 0)
		switch i {
		case 100:
			d = launchOf("k", 11, 0)
		case 150, 151:
			d = launchOf("k", 10, 1)
		case 200:
			d = launchOf("other", 10, 0)
		}
		if s.launch(d, time.Millisecond, time.Second) {
			tried = append(tried, i)
		}
	}
	assert.Equal(t, []int{1, 2, 4, 8, 16, 32, 64, 100, 128, 150, 200, 257}, tried)
}

func TestSamplingKeepsToItsShare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, kernels := simulate(), rapid.IntRange(1, 200).Draw(t, "kernels")
		needs := time.Duration(rapid.Int64Range(1e3, 1e10).Draw(t, "needs"))
		onGPU := time.Duration(rapid.Int64Range(1e3, 1e8).Draw(t, "onGPU"))
		for i := range 1000 {
			s.launch(launchOf(string(rune('a'+i%kernels)), uint32(1+i%7), uint64(i)), needs, onGPU)
		}
		allowed := time.Duration(share*float64(s.now.Sub(s.began))) + gridAdvance + argumentAdvance + 3*(leastLimit+holdCost)
		require.LessOrEqual(t, s.total(), allowed)
		require.Positive(t, s.total())
	})
}

func TestAProgramFarAheadOfItsGPUIsNotHeldAtEveryLaunch(t *testing.T) {
	s, held := newSchedule(true, time.Time{}), 0
	for i := range uint64(10000) {
		if _, admitted := s.admit(launchOf("k", 10, i), time.Time{}); admitted {
			held++
		}
	}
	assert.Equal(t, 1+int(argumentAdvance/usualCost), held)
}

func TestTheSampleHasEveryCorner(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var d work.Dispatch
		for i := range d.Grid {
			d.Grid[i], d.Workgroup[i] = rapid.Uint32Range(1, 100).Draw(t, "items"), rapid.Uint16Range(1, 16).Draw(t, "width")
		}
		g := gridOf(&d)
		chosen := g.sample(rapid.Uint64().Draw(t, "seed"))
		if chosen == nil {
			require.LessOrEqual(t, g.count(), uint64(12))
			return
		}
		ids := map[[3]uint64]bool{}
		for _, index := range chosen {
			require.Less(t, index, g.count())
			ids[[3]uint64{index % g.groups[0], index / g.groups[0] % g.groups[1], index / g.groups[0] / g.groups[1]}] = true
		}
		require.Len(t, ids, len(chosen), "none is run twice")
		for _, x := range []uint64{0, g.groups[0] - 1} {
			for _, y := range []uint64{0, g.groups[1] - 1} {
				require.True(t, ids[[3]uint64{x, y, 0}] && ids[[3]uint64{x, y, g.groups[2] - 1}])
			}
		}
	})
}
