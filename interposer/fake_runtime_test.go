package interposer

import (
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/sys"
)

// The fake's agents and pools. The CPU cannot touch the memory of hiddenPool.
const (
	cpu, gpu, otherGPU               = 1, 2, 3
	hostPool, devicePool, hiddenPool = 11, 12, 13
)

// fakeRuntime is as much of ROCr as the interposer calls, in Go, so that the race detector sees every thread.
// Its memory is one range, of which no page is used twice.
type fakeRuntime struct {
	next        atomic.Uintptr
	allocations atomic.Int64
	sizes       sync.Map // of each allocation
	backing     sync.Map // the contents of each page of hiddenPool
	code        []byte
	codeBase    Address

	beforeCopy func()   // of the interposer's own
	priorities sync.Map // of each queue that was given one
	destroyed  sync.Map // queues
}

// current is the runtime that the C functions belong to. purego cannot free those, so they are made once.
var current atomic.Pointer[fakeRuntime]

func (r *fakeRuntime) take(size uint64, protection int) Address {
	size = mem.RoundUp(size, mem.PageSize)
	start := Address(r.next.Add(uintptr(size+mem.PageSize))) - Address(size)
	sys.Unmap(mem.SpanOf(start-mem.PageSize, mem.PageSize))
	if err := unix.Mprotect(hsabind.SliceAt[byte](start, int(size)), protection); err != nil {
		panic(err)
	}
	return start
}

func (r *fakeRuntime) memory(size uint64) Address {
	return r.take(size, unix.PROT_READ|unix.PROT_WRITE)
}

// byteAt is where the GPU finds an address.
func (r *fakeRuntime) byteAt(a Address) *byte {
	if page, hidden := r.backing.Load(mem.PageOf(a)); hidden {
		a = page.(Address) + a%mem.PageSize
	}
	return hsabind.At[byte](a)
}

func (r *fakeRuntime) allocate(pool hsabind.Pool, size uint64) Address {
	start := r.memory(size)
	if pool == hiddenPool {
		contents := start
		start = r.take(size, unix.PROT_NONE)
		for offset := Address(0); offset < Address(size); offset += mem.PageSize {
			r.backing.Store(start+offset, contents+offset)
		}
	}
	r.allocations.Add(1)
	r.sizes.Store(start, size)
	return start
}

func (r *fakeRuntime) newSignal(value int64) hsabind.Signal {
	signal := r.memory(mem.PageSize) + Address(r.next.Load()/mem.PageSize%32*64)
	hsabind.At[hsabind.SignalBlock](signal).Value = value
	return hsabind.Signal(signal)
}

func (r *fakeRuntime) newQueue() Address {
	queue := r.memory(mem.PageSize)
	hsabind.At[hsabind.Queue](queue).Size = 64
	return queue
}

func addToSignal(signal hsabind.Signal, delta int64) {
	atomic.AddInt64(&hsabind.At[hsabind.SignalBlock](Address(signal)).Value, delta)
}

type words = [8]uintptr

func cFunction(f func(r *fakeRuntime, a words) uintptr) hsabind.Func {
	return hsabind.Func(purego.NewCallback(func(a, b, c, d, e, g, h, i uintptr) uintptr { return f(current.Load(), words{a, b, c, d, e, g, h, i}) }))
}

func store[T any](at uintptr, value T) uintptr {
	*hsabind.At[T](Address(at)) = value
	return 0
}

func each(callback uintptr, handles ...uintptr) uintptr {
	for _, handle := range handles {
		hsabind.Func(callback).Call(handle, handle)
	}
	return 0
}

var fakeFunctions = sync.OnceValue(func() map[string]hsabind.Func {
	functions := map[string]hsabind.Func{}
	for _, group := range []map[string]func(*fakeRuntime, words) uintptr{inventoryFunctions(), memoryFunctions(), queueFunctions()} {
		for name, f := range group {
			functions[name] = cFunction(f)
		}
	}
	return functions
})

func succeed(*fakeRuntime, words) uintptr { return 0 }

func inventoryFunctions() map[string]func(*fakeRuntime, words) uintptr {
	const infoDevice, fineGrained = 17, 2
	loader := [5]hsabind.Func{
		3: cFunction(func(_ *fakeRuntime, a words) uintptr { return each(a[1], 1) }),
		4: cFunction(func(r *fakeRuntime, a words) uintptr {
			const file, fileSize, delta, base, size = 5, 6, 8, 9, 10
			return store(a[2], map[uintptr]Address{
				file: hsabind.AddressOf(&r.code[0]), fileSize: Address(len(r.code)), delta: r.codeBase, base: r.codeBase, size: 64 << 10,
			}[a[1]])
		}),
	}
	return map[string]func(*fakeRuntime, words) uintptr{
		"hsa_system_get_info":                   succeed,
		"hsa_amd_register_system_event_handler": succeed,
		"hsa_executable_freeze":                 succeed,
		"hsa_system_get_major_extension_table":  func(_ *fakeRuntime, a words) uintptr { return store(a[3], loader) },
		"hsa_iterate_agents":                    func(_ *fakeRuntime, a words) uintptr { return each(a[0], cpu, gpu, otherGPU) },
		"hsa_amd_memory_pool_get_info":          func(_ *fakeRuntime, a words) uintptr { return store[uint32](a[2], fineGrained) },
		"hsa_agent_get_info": func(_ *fakeRuntime, a words) uintptr {
			if a[1] == infoDevice && a[0] != cpu {
				store[uint32](a[2], 1)
			}
			return 0
		},
		"hsa_amd_agent_iterate_memory_pools": func(_ *fakeRuntime, a words) uintptr {
			return each(a[1], map[uintptr][]uintptr{cpu: {hostPool}, gpu: {devicePool, hiddenPool}}[a[0]]...)
		},
	}
}

func memoryFunctions() map[string]func(*fakeRuntime, words) uintptr {
	return map[string]func(*fakeRuntime, words) uintptr{
		"hsa_amd_agents_allow_access": succeed,
		"hsa_amd_memory_unlock":       succeed,
		"hsa_amd_memory_lock":         func(r *fakeRuntime, a words) uintptr { return store(a[4], r.memory(uint64(a[1]))) },
		"hsa_amd_memory_pool_allocate": func(r *fakeRuntime, a words) uintptr {
			return store(a[3], r.allocate(hsabind.Pool(a[0]), uint64(a[1])))
		},
		"hsa_amd_memory_pool_free": func(r *fakeRuntime, a words) uintptr {
			size, known := r.sizes.LoadAndDelete(Address(a[0]))
			if !known {
				return uintptr(hsabind.ErrorInvalidAllocation)
			}
			sys.Unmap(mem.SpanOf(Address(a[0]), size.(uint64)))
			return 0
		},
		"hsa_memory_copy": func(r *fakeRuntime, a words) uintptr {
			if r.beforeCopy != nil {
				r.beforeCopy()
			}
			for i := range Address(a[2]) {
				*r.byteAt(Address(a[0]) + i) = *r.byteAt(Address(a[1]) + i)
			}
			return 0
		},
	}
}

func queueFunctions() map[string]func(*fakeRuntime, words) uintptr {
	return map[string]func(*fakeRuntime, words) uintptr{
		"hsa_signal_destroy":               succeed,
		"hsa_amd_queue_intercept_register": succeed,
		"hsa_amd_signal_create":            func(r *fakeRuntime, a words) uintptr { return store(a[4], r.newSignal(int64(a[0]))) },
		"hsa_amd_queue_intercept_create":   func(r *fakeRuntime, a words) uintptr { return store(a[7], r.newQueue()) },
		"hsa_queue_destroy":                func(r *fakeRuntime, a words) uintptr { r.destroyed.Store(Address(a[0]), true); return 0 },
		"hsa_amd_queue_set_priority":       func(r *fakeRuntime, a words) uintptr { r.priorities.Store(Address(a[0]), a[1]); return 0 },
		"hsa_signal_add_screlease":         func(_ *fakeRuntime, a words) uintptr { addToSignal(hsabind.Signal(a[0]), int64(a[1])); return 0 },
		"hsa_signal_wait_scacquire":        func(*fakeRuntime, words) uintptr { time.Sleep(100 * time.Microsecond); return 0 },
		"hsa_amd_queue_create": func(r *fakeRuntime, a words) uintptr {
			descriptors := hsabind.SliceAt[rocm.QueueDescriptor](Address(a[1]), int(a[2]))
			for i := range descriptors {
				descriptors[i].Queue = r.newQueue()
			}
			return 0
		},
	}
}

// apiTable is a table of a version that the interposer knows, with no functions in it.
func (r *fakeRuntime) apiTable() Address {
	const entries = 200
	part := func() *hsabind.TableVersion {
		version := hsabind.At[hsabind.TableVersion](r.memory(mem.PageSize))
		version.Major, version.Size = 2, uint32(unsafe.Sizeof(*version))+8*entries
		return version
	}
	table := r.memory(mem.PageSize)
	*hsabind.At[hsabind.APITable](table) = hsabind.APITable{Core: part(), AMD: part()}
	return table
}
