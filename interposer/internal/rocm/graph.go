package rocm

import "github.com/hsasan/hsasan/hsabind"

// Graph is hipGraph_t.
type Graph uintptr

// GraphNode is hipGraphNode_t.
type GraphNode uintptr

// GraphExecutable is hipGraphExec_t.
type GraphExecutable uintptr

// More values of hipGraphNodeType. HIP 5.2 agrees up to NodeRecordEvent.
const (
	NodeKernel      = 0
	NodeHost        = 3
	NodeGraph       = 4
	NodeEmpty       = 5
	NodeAwaitEvent  = 6
	NodeRecordEvent = 7
	NodeFree        = 11
	NodeFromSymbol  = 12
	NodeToSymbol    = 13
)

// KernelNode is hipKernelNodeParams.
type KernelNode struct {
	Block     [3]uint32
	Extra     hsabind.Address
	Function  hsabind.Address
	Grid      [3]uint32
	Arguments hsabind.Address
	_         uint32
}

// The keys of a launch's list of extras, from hip_runtime_api.h.
const (
	ExtraBuffer = 1
	ExtraSize   = 2
)

// StreamNonBlocking is hipStreamNonBlocking.
const StreamNonBlocking = 1
