package hsa

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
)

func TestThreadsDoNotRevokeEachOthersAccessToASlab(t *testing.T) {
	var mu sync.Mutex
	var granted []hsabind.Agent
	allow := purego.NewCallback(func(count, agents uintptr) uintptr {
		time.Sleep(time.Millisecond)
		mu.Lock()
		defer mu.Unlock()
		granted = slices.Clone(hsabind.SliceAt[hsabind.Agent](hsabind.Address(agents), int(count)))
		return 0
	})
	rt := &runtimes.Loaded{Runtime: hsabind.Bind(0, map[string]hsabind.Func{"hsa_amd_agents_allow_access": hsabind.Func(allow)})}
	var s slabs
	var threads sync.WaitGroup
	for agent := range hsabind.Agent(4) {
		threads.Go(func() { s.allow(rt, 0x200000, []hsabind.Agent{agent}) })
	}
	threads.Wait()
	assert.Equal(t, []hsabind.Agent{0, 1, 2, 3}, granted)
}
