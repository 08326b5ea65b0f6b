package stack

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/runtimelib"
	"github.com/hsasan/hsasan/interposer/report"
)

// Owner says on whose behalf a call is made.
type Owner uint8

// The owners.
const (
	Program Owner = iota
	HIP
	Offload // an OpenMP, OpenCL or network runtime
	HSA
)

// OwnerOfModule goes by the name of a library's file.
func OwnerOfModule(path string) Owner {
	switch runtimelib.RoleOf(path) {
	case runtimelib.HIP:
		return HIP
	case runtimelib.Offload:
		return Offload
	case runtimelib.HSA, runtimelib.Own:
		return HSA
	default:
		return Program
	}
}

// Callers finds the owners of return addresses, and remembers them until a library is unloaded.
// It is safe for concurrent use. It takes the dynamic linker's lock, so its callers hold none of ours.
type Callers struct {
	ModuleAt func(pc uintptr) string
	Unloads  *uint32 // counts the calls of dlclose

	known sync.Map // return address to its caller
}

type caller struct {
	owner   Owner
	unloads uint32
}

// At returns the owner of the code at a return address.
func (c *Callers) At(pc uintptr) Owner {
	unloads := atomic.LoadUint32(c.Unloads)
	cached, _ := c.known.Load(pc)
	found, ok := cached.(caller)
	if !ok || found.unloads != unloads {
		found = caller{OwnerOfModule(c.ModuleAt(pc)), unloads}
		c.known.Store(pc, found)
	}
	return found.owner
}

// Of returns the first owner on a stack that is not the HSA runtime, if there is one.
func (c *Callers) Of(pcs []uintptr) Owner {
	for _, pc := range pcs {
		if owner := c.At(pc); owner != HSA {
			return owner
		}
	}
	return HSA
}

// Handout is what an offload runtime has allocated for the program, as against for itself.
type Handout uint8

// The handouts.
const (
	NoHandout Handout = iota
	DeviceHandout
	HostHandout
)

var offloadAllocators = map[string]Handout{
	"omp_target_alloc":             DeviceHandout,
	"llvm_omp_target_alloc_host":   HostHandout,
	"llvm_omp_target_alloc_shared": HostHandout,
}

// HandsOut reports whether the stack of an offload runtime's allocation is that of a handout.
func HandsOut(allocation report.Stack, what Handout) bool {
	return slices.ContainsFunc(allocation, func(f report.Frame) bool { return offloadAllocators[f.Function] == what })
}
