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
	for source, kernels := range map[string][]string{"alike.hip": {"alike"}, "idioms.hip": {"narrow", "repeated", "adding", "returning"}} {
		forEachBuild(t, []kt.Build{builds[0], builds[4]}, kt.Source(t, source), func(t *testing.T, _ kt.Build, r *rig) {
			for _, kernel := range kernels {
				r.compareWithInterpreter(t, kernel, 200/len(kernels))
			}
		})
	}
}

func (r *rig) compareWithInterpreter(t *testing.T, kernel string, seeds int) {
	t.Helper()
	if kt.Brief() {
		seeds /= 10
	}
	random, shape, clean := rand.New(rand.NewPCG(5, 6)), kt.Linear(64*128, 128), 0
	interpreter, usual := compute.NewTunedEngine(compute.Tuning{}), compute.NewEngine()
	for range seeds {
		seed := random.Uint32()
		r.device.Engine = interpreter
		want := r.launchOnce(kernel, shape, seed, oneCore)
		for _, r.device.Engine = range []*compute.Engine{usual, r.eager} {
			got := r.launchOnce(kernel, shape, seed, oneCore)
			require.Equal(t, r.summaries(want), r.summaries(got), "%s %d", kernel, seed)
			require.Equal(t, want, got, "%s %d", kernel, seed)
		}
		r.device.Engine = r.spread
		if len(want) == 0 {
			clean++
			require.Empty(t, r.launchOnce(kernel, shape, seed, allCores), "%s %d", kernel, seed)
		}
	}
	if !kt.Brief() {
		assert.InDelta(t, seeds/2, clean, 0.4*float64(seeds), kernel)
	}
}
