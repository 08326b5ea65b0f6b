package interposer

import (
	"fmt"

	"github.com/hsasan/hsasan/hsabind"
)

// place is where memory is: on the GPU with this index, or on the host.
type place int8

const (
	placeHost    place = -1
	placeUnknown place = -2
)

type poolInfo struct {
	place   place
	kernarg bool
}

// topology is the runtime's agents and pools, which do not change.
type topology struct {
	gpus     []hsabind.Agent
	archs    []string
	places   map[hsabind.Agent]place
	pools    map[hsabind.Pool]poolInfo
	hostPool hsabind.Pool // fine-grained, for buffers of our own
	xnack    bool         // kernels may use any host memory
}

func newTopology(agents []hsabind.AgentInfo, xnack bool) topology {
	t := topology{places: map[hsabind.Agent]place{}, pools: map[hsabind.Pool]poolInfo{}, xnack: xnack}
	for _, agent := range agents {
		where := placeHost
		if agent.GPU {
			where = place(len(t.gpus))
			t.gpus, t.archs = append(t.gpus, agent.Handle), append(t.archs, agent.Name)
		}
		t.places[agent.Handle] = where
		for _, pool := range agent.Pools {
			t.pools[pool.Handle] = poolInfo{where, pool.Kernarg}
			if t.hostPool == 0 && !agent.GPU && pool.FineGrained {
				t.hostPool = pool.Handle
			}
		}
	}
	return t
}

func (t *topology) placeOf(agent hsabind.Agent) place {
	if where, ok := t.places[agent]; ok {
		return where
	}
	return placeUnknown
}

// gpuName is how reports name a GPU.
func (s *Sanitizer) gpuName(gpu place) string {
	if rt := s.runtime.Load(); rt != nil && gpu >= 0 && int(gpu) < len(rt.archs) {
		return fmt.Sprintf("%d (%s)", gpu, rt.archs[gpu])
	}
	return "?"
}

// hostBuffer allocates host memory that every GPU can reach. It returns 0 on failure.
func (rt *loadedRuntime) hostBuffer(size uint64) Address {
	buffer, status := rt.Allocate(rt.hostPool, size)
	if status != hsabind.Success {
		return 0
	}
	if rt.AllowAccess(rt.gpus, buffer) != hsabind.Success {
		rt.Free(buffer)
		return 0
	}
	return buffer
}
