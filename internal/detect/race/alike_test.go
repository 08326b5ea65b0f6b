package race_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute"
)

// The interpreter announces each access, so nothing is deferred, outlined or sketched for it.
func TestShortCutsFindWhatTheInterpreterDoes(t *testing.T) {
	kernels := 200
	if kt.Brief() {
		kernels = 20
	}
	forEachBuild(t, []kt.Build{builds[0], builds[4]}, kt.Source(t, "alike.hip"), func(t *testing.T, _ kt.Build, r *rig) {
		random, shape, clean := rand.New(rand.NewPCG(5, 6)), kt.Linear(64*128, 128), 0
		interpreter, usual := compute.NewTunedEngine(compute.Tuning{}), r.device.Engine
		for range kernels {
			seed := random.Uint32()
			r.device.Engine = interpreter
			want := r.launchOnce("alike", shape, seed, oneCore)
			for _, r.device.Engine = range []*compute.Engine{usual, r.eager} {
				require.Equal(t, want, r.launchOnce("alike", shape, seed, oneCore), seed)
			}
			r.device.Engine = r.spread
			if len(want) == 0 {
				clean++
				require.Empty(t, r.launchOnce("alike", shape, seed, allCores), seed)
			}
		}
		assert.InDelta(t, kernels/2, clean, 0.4*float64(kernels))
	})
}
