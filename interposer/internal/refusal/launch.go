package refusal

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
	"github.com/hsasan/hsasan/interposer/symbolize"
)

// Launch is what a program asks of HIP for one kernel.
type Launch struct {
	Kernel   mem.Address // the host's stub, or else a hipFunction_t
	OfModule bool

	Grid, Block   rocm.Dim3
	GridInThreads bool // and not in blocks
	Shared        uint64
	Stream        rocm.Stream
	Unknown       bool // the call does not say those
}

// limits is what HIP allows one kernel. It is zero if HIP does not say.
type limits struct{ blockVolume, staticShared, dynamicShared uint64 }

// Every AMD GPU has these limits.
const (
	mostBlockVolume = 1024
	mostBlocksYZ    = 1 << 16
)

// explainLaunch names the first kernel that breaks a limit, or else the first. Either answer may be empty.
func (r *Reporter) explainLaunch(launches []Launch, status hsabind.HIPError) (kernel, cause string) {
	for _, l := range launches {
		dead := r.isDead(l.Stream)
		// HIP would crash on being asked about a handle that it has just called invalid.
		if l.Kernel == 0 || l.OfModule && !dead && (status == rocm.ErrorInvalidHandle || status == rocm.ErrorInvalidImage) {
			return "", "The kernel's handle is null or not valid."
		}
		name, allowed := r.ask(l)
		if dead {
			return name, deadStream
		}
		if cause := l.broken(allowed); cause != "" {
			return name, cause
		}
		kernel = cmp.Or(kernel, name)
	}
	return kernel, explainStatus(status)
}

// broken says which limit a launch breaks, if any that we know.
func (l Launch) broken(allowed limits) string {
	threads := l.Block.Volume()
	switch {
	case l.Unknown:
		return ""
	case l.Grid.Volume() == 0:
		return fmt.Sprintf("Its grid, %s, is empty: each size must be at least 1.", triple(l.Grid))
	case threads == 0:
		return fmt.Sprintf("Its block, %s, is empty: each size must be at least 1.", triple(l.Block))
	case threads > mostBlockVolume:
		return fmt.Sprintf("Its block, %s, has %d threads, and the GPU's limit is %d.", triple(l.Block), threads, mostBlockVolume)
	case allowed == limits{}:
	case threads > allowed.blockVolume:
		return fmt.Sprintf("Its block, %s, has %d threads, and the kernel's limit is %d (__launch_bounds__).", triple(l.Block), threads, allowed.blockVolume)
	case l.Shared > allowed.dynamicShared:
		return fmt.Sprintf("It asks for %d bytes of dynamic shared memory, and the limit is %d beside its %d static bytes.",
			l.Shared, allowed.dynamicShared, allowed.staticShared)
	}
	return l.brokenByGrid()
}

func (l Launch) brokenByGrid() string {
	for i, size := range l.Grid {
		axis, threads := "xyz"[i], uint64(size)*uint64(l.Block[i])
		switch {
		case l.GridInThreads && size%l.Block[i] != 0:
			return fmt.Sprintf("Its %d threads in %c are no multiple of the block's %d.", size, axis, l.Block[i])
		case !l.GridInThreads && threads > math.MaxUint32:
			return fmt.Sprintf("Its grid, %s, has %d threads in %c, and the limit is %d.", triple(l.Grid), threads, axis, uint32(math.MaxUint32))
		}
	}
	if !l.GridInThreads && slices.Max(l.Grid[1:]) > mostBlocksYZ {
		return fmt.Sprintf("Its grid, %s, has more than %d blocks in y or z.", triple(l.Grid), mostBlocksYZ)
	}
	return ""
}

func triple(d rocm.Dim3) string { return fmt.Sprintf("(%d,%d,%d)", d[0], d[1], d[2]) }

// ask gets a kernel's name and limits from HIP. It does so on another thread, since before HIP 7 every call replaces
// its thread's last error. It gives up if that one is held up, as by a lock that this one has in a constructor.
func (r *Reporter) ask(l Launch) (name string, allowed limits) {
	const patience = 5 * time.Second
	hip := &r.Core.HIP
	device, setDevice := max(r.deviceOf(l.Stream), 0), hip.Function("hipSetDevice")
	nameOf, limitsOf := hip.Function("hipKernelNameRefByPtr"), kernelLimits
	if l.OfModule {
		nameOf, limitsOf = hip.Function("hipKernelNameRef"), functionLimits
	}
	if setDevice == 0 || nameOf == 0 {
		return "", limits{}
	}
	type answer struct {
		name string
		limits
	}
	answered := make(chan answer, 1)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var found answer
		setDevice.Call(uintptr(device))
		if found.limits = limitsOf(hip, l.Kernel); found.limits != (limits{}) {
			found.name = symbolize.Demangle(text(nameOf.Call(uintptr(l.Kernel), 0)))
		}
		answered <- found
	}()
	select {
	case found := <-answered:
		return found.name, found.limits
	case <-time.After(patience):
		return "", limits{}
	}
}

//go:uintptrescapes
func succeeds(f hsabind.Func, args ...uintptr) bool {
	return f != 0 && hsabind.HIPError(f.Apply(args)) == hsabind.HIPSuccess
}

// kernelLimits avoids hipFuncGetAttributes where it can, since in later releases that races with other threads' first launches.
func kernelLimits(hip *runtimes.HIP, kernel mem.Address) limits {
	if find := hip.Function("hipGetFuncBySymbol"); find != 0 {
		var function mem.Address
		if !succeeds(find, uintptr(unsafe.Pointer(&function)), uintptr(kernel)) {
			return limits{}
		}
		return functionLimits(hip, function)
	}
	var room struct {
		rocm.FuncAttributes
		_ [256]byte // for a later release's fields
	}
	if !succeeds(hip.Function("hipFuncGetAttributes"), uintptr(unsafe.Pointer(&room)), uintptr(kernel)) {
		return limits{}
	}
	return limits{uint64(room.MaxBlockVolume), room.StaticShared, uint64(room.MaxDynamicShared)}
}

func functionLimits(hip *runtimes.HIP, function mem.Address) limits {
	var values [3]int32
	for i, attribute := range []uintptr{rocm.FuncMaxBlockVolume, rocm.FuncStaticShared, rocm.FuncMaxDynamicShared} {
		if !succeeds(hip.Function("hipFuncGetAttribute"), uintptr(unsafe.Pointer(&values[i])), attribute, uintptr(function)) {
			return limits{}
		}
	}
	return limits{uint64(values[0]), uint64(values[1]), uint64(values[2])}
}
