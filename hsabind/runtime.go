package hsabind

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"
)

// Runtime is the REAL table: the functions of the HSA runtime that the process loaded.
type Runtime struct {
	library uintptr
	saved   map[string]Func
	found   sync.Map // name to Func
}

// Bind returns the runtime with the given dlopen handle. Saved holds the API table's entries
// from before we replaced them, which take the place of exports that would lead back to us.
func Bind(library uintptr, saved map[string]Func) *Runtime {
	return &Runtime{library: library, saved: saved}
}

// Real returns a function of the runtime, or 0 if this release lacks it.
func (r *Runtime) Real(name string) Func {
	if f, ok := r.saved[name]; ok {
		return f
	}
	if f, ok := r.found.Load(name); ok {
		return f.(Func) //nolint:forcetypeassert // nothing else is stored
	}
	symbol, _ := purego.Dlsym(r.library, name)
	r.found.Store(name, Func(symbol))
	return Func(symbol)
}

//go:uintptrescapes
func (r *Runtime) call(name string, args ...uintptr) Status {
	f := r.Real(name)
	if f == 0 {
		return Error
	}
	return Status(f.Apply(args))
}

// Allocate is hsa_amd_memory_pool_allocate.
func (r *Runtime) Allocate(pool Pool, size uint64) (address Address, status Status) {
	status = r.call("hsa_amd_memory_pool_allocate", uintptr(pool), uintptr(size), 0, uintptr(unsafe.Pointer(&address)))
	return address, status
}

// Free is hsa_amd_memory_pool_free.
func (r *Runtime) Free(address Address) Status {
	return r.call("hsa_amd_memory_pool_free", uintptr(address))
}

// AllowAccess is hsa_amd_agents_allow_access.
func (r *Runtime) AllowAccess(agents []Agent, address Address) Status {
	return r.call("hsa_amd_agents_allow_access", uintptr(len(agents)), uintptr(unsafe.Pointer(unsafe.SliceData(agents))),
		0, uintptr(address))
}

// Copy is hsa_memory_copy.
func (r *Runtime) Copy(destination, source Address, size uint64) Status {
	return r.call("hsa_memory_copy", uintptr(destination), uintptr(source), uintptr(size))
}

// Lock is hsa_amd_memory_lock, for all agents.
func (r *Runtime) Lock(host Address, size uint64) (alias Address, status Status) {
	status = r.call("hsa_amd_memory_lock", uintptr(host), uintptr(size), 0, 0, uintptr(unsafe.Pointer(&alias)))
	return alias, status
}

// Unlock is hsa_amd_memory_unlock.
func (r *Runtime) Unlock(host Address) Status { return r.call("hsa_amd_memory_unlock", uintptr(host)) }

// PointerInfo is hsa_amd_pointer_info.
func (r *Runtime) PointerInfo(address Address) PointerInfo {
	info := PointerInfo{Size: uint32(unsafe.Sizeof(PointerInfo{}))}
	r.call("hsa_amd_pointer_info", uintptr(address), uintptr(unsafe.Pointer(&info)), 0, 0, 0)
	return info
}

// OnSystemEvent is hsa_amd_register_system_event_handler.
func (r *Runtime) OnSystemEvent(handler Func) Status {
	return r.call("hsa_amd_register_system_event_handler", uintptr(handler), 0)
}

// InterceptPackets is hsa_amd_queue_intercept_register.
func (r *Runtime) InterceptPackets(queue Address, handler Func) Status {
	return r.call("hsa_amd_queue_intercept_register", uintptr(queue), uintptr(handler), uintptr(queue))
}

// SignalKind says who may wait for a signal.
type SignalKind uintptr

// The attributes of hsa_amd_signal_create.
const (
	SignalWakesHost SignalKind = 0
	SignalPolled    SignalKind = 1 // HSA_AMD_SIGNAL_AMD_GPU_ONLY: raises no interrupt
)

// NewSignal is hsa_amd_signal_create. It returns 0 on failure.
func (r *Runtime) NewSignal(value int64, kind SignalKind) (signal Signal) {
	r.call("hsa_amd_signal_create", uintptr(value), 0, 0, uintptr(kind), uintptr(unsafe.Pointer(&signal)))
	return signal
}

// DestroySignal is hsa_signal_destroy.
func (r *Runtime) DestroySignal(signal Signal) { r.call("hsa_signal_destroy", uintptr(signal)) }

// AddToSignal is hsa_signal_add_screlease.
func (r *Runtime) AddToSignal(signal Signal, delta int64) {
	r.call("hsa_signal_add_screlease", uintptr(signal), uintptr(delta))
}

// AwaitChange sleeps until a signal's value is not old, and may return sooner.
func (r *Runtime) AwaitChange(signal Signal, old int64) {
	const notEqual, blocked, ticks = 1, 0, 10_000_000 // 10 to 100 ms
	r.call("hsa_signal_wait_scacquire", uintptr(signal), notEqual, uintptr(old), ticks, blocked)
}

// Load reads a signal's value.
func (s Signal) Load() int64 { return atomic.LoadInt64(&At[SignalBlock](Address(s)).Value) }
