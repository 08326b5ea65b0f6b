package hsabind

import (
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// collector gathers what the runtime's iterate functions pass to their callback.
// purego's callbacks are never freed, so there is one for all.
var collector struct {
	sync.Mutex
	callback uintptr
	calls    [][2]uintptr
}

// collect returns the nth argument of each call that iterate makes to the callback.
func collect[T ~uintptr](nth int, iterate func(callback uintptr)) []T {
	collector.Lock()
	defer collector.Unlock()
	if collector.callback == 0 {
		collector.callback = purego.NewCallback(func(first, second uintptr) uintptr {
			collector.calls = append(collector.calls, [2]uintptr{first, second})
			return uintptr(Success)
		})
	}
	collector.calls = nil
	iterate(collector.callback)
	handles := make([]T, len(collector.calls))
	for i, args := range collector.calls {
		handles[i] = T(args[nth])
	}
	return handles
}

// AgentInfo describes an agent.
type AgentInfo struct {
	Handle Agent
	GPU    bool
	Name   string // for a GPU, its architecture
	Pools  []PoolInfo
}

// PoolInfo describes a memory pool.
type PoolInfo struct {
	Handle      Pool
	Kernarg     bool
	FineGrained bool
}

// Agents lists the agents in the runtime's order.
func (r *Runtime) Agents() []AgentInfo {
	const infoName, infoDevice, deviceGPU = 0, 17, 1
	var agents []AgentInfo
	for _, agent := range collect[Agent](0, func(callback uintptr) { r.call("hsa_iterate_agents", callback, 0) }) {
		var name [64]byte
		var device uint32
		r.call("hsa_agent_get_info", uintptr(agent), infoName, uintptr(unsafe.Pointer(&name)))
		r.call("hsa_agent_get_info", uintptr(agent), infoDevice, uintptr(unsafe.Pointer(&device)))
		agents = append(agents, AgentInfo{agent, device == deviceGPU, unix.ByteSliceToString(name[:]), r.pools(agent)})
	}
	return agents
}

func (r *Runtime) pools(agent Agent) []PoolInfo {
	const infoGlobalFlags, kernarg, fineGrained = 1, 1, 2
	var pools []PoolInfo
	for _, pool := range collect[Pool](0, func(callback uintptr) {
		r.call("hsa_amd_agent_iterate_memory_pools", uintptr(agent), callback, 0)
	}) {
		var flags uint32
		r.call("hsa_amd_memory_pool_get_info", uintptr(pool), infoGlobalFlags, uintptr(unsafe.Pointer(&flags)))
		pools = append(pools, PoolInfo{pool, flags&kernarg != 0, flags&fineGrained != 0})
	}
	return pools
}

// ReachesAllHostMemory reports whether GPUs may use host memory that was never registered, as with XNACK.
func (r *Runtime) ReachesAllHostMemory() (yes bool) {
	const svmAccessibleByDefault = 0x202
	r.call("hsa_system_get_info", svmAccessibleByDefault, uintptr(unsafe.Pointer(&yes)))
	return yes
}

// LoadedCode is a code object of an executable.
type LoadedCode struct {
	Base     Address // of its first segment on the device
	Size     uint64
	Delta    Address // added to its ELF addresses
	File     Address // the ELF file, in the memory that it was loaded from
	FileSize uint64
}

// loaderTable is the start of hsa_ven_amd_loader_1_01_pfn_t, from hsa_ven_amd_loader.h.
type loaderTable struct {
	_                      [3]Func
	IterateLoaded, GetInfo Func
}

// LoadedCodeObjects lists an executable's code objects.
func (r *Runtime) LoadedCodeObjects(executable Executable) []LoadedCode {
	const extensionLoader = 0x201
	const infoMemoryBase, infoMemorySize, infoDelta, infoBase, infoSize = 5, 6, 8, 9, 10
	var loader loaderTable
	if r.call("hsa_system_get_major_extension_table", extensionLoader, 1, unsafe.Sizeof(loader),
		uintptr(unsafe.Pointer(&loader))) != Success {
		return nil
	}
	var list []LoadedCode
	for _, object := range collect[uintptr](1, func(callback uintptr) {
		loader.IterateLoaded.Call(uintptr(executable), callback, 0)
	}) {
		info := func(attribute uintptr) (value uint64) {
			loader.GetInfo.Call(object, attribute, uintptr(unsafe.Pointer(&value)))
			return value
		}
		list = append(list, LoadedCode{
			Base: Address(info(infoBase)), Size: info(infoSize), Delta: Address(info(infoDelta)),
			File: Address(info(infoMemoryBase)), FileSize: info(infoMemorySize),
		})
	}
	return list
}
