// Package interposer checks the HSA and HIP calls of a program, and the accesses of its kernels.
// hooks.go lists the calls; each family of them has a file.
package interposer

import (
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/shadow"
)

// Process is what the sanitizer needs of the process around it.
type Process struct {
	Shared   *Shared
	Shadow   shadow.Memory
	HostASan *hsabind.HostASan // nil unless the program has that runtime

	// ExactKernels says that the device asks a KernelChecker about every access.
	ExactKernels bool

	Getenv   func(name string) string
	FindHIP  func(name string) hsabind.Func
	ModuleAt func(pc uintptr) string                          // takes the dynamic linker's lock
	Mlocked  func(Address) (start, end Address, mlocked bool) // the range of an mlock call
	Doorbell func()                                           // work has been submitted
	Exit     func(status int)                                 // without running exit handlers
	Abort    func()

	DriverCalls func() uint64 // nil unless the device counts them
}

// Sanitizer is the state of one process's checks.
type Sanitizer struct {
	Process
	options options.Options
	sink    *report.Sink
	hooks   []Hook
	// launchesDeferred says that HIP submits from threads of its own, so that
	// we see a launch some time after the calls that followed it.
	launchesDeferred bool

	// runtime is nil before hsa_init and after the last hsa_shut_down.
	runtime   atomic.Pointer[loadedRuntime]
	lifecycle lifecycle

	// mu guards the fields below. It is never held while a runtime is called.
	mu               sync.Mutex
	heap             heap
	slabs            slabs
	code             codeObjects
	managedVariables map[chunkRef]string // the symbols of chunks that are __managed__ variables
	work             work
	pins             pins
	transfers        transferStats
	handlers         []eventHandler
	pastLeaks        leaks // left at earlier shut-downs

	canaries     canaries
	hostcalls    hostcallProxies
	callers      sync.Map   // return address to its owner
	notices      sync.Map   // formats that have been printed
	hipFunctions sync.Map   // name to hsabind.Func
	pinning      sync.Mutex // held while pin_mlocked takes a pin
	reporting    sync.Mutex
}

// New returns a sanitizer that waits for the runtime to be initialised.
func New(process Process, o options.Options, sink *report.Sink) *Sanitizer {
	const leastDepth, runtimeFrames = 30, 12 // a launch stack starts inside HIP and ROCr
	s := &Sanitizer{Process: process, options: o, sink: sink, hooks: Hooks()}
	s.heap.init(process.Shadow, uint64(o.QuarantineSizeMB)<<20, mappingLimit())
	s.launchesDeferred = s.Getenv("AMD_DIRECT_DISPATCH") == "0"
	s.heap.shadowIsRead = process.HostASan != nil
	s.Shared.StackDepth = uint32(max(o.MallocContextSize, leastDepth) + runtimeFrames)
	if o.Checks {
		s.Shared.Checks = 1
		if !s.Shadow.Present() {
			sink.Notice("cannot reserve address space for shadow memory (ulimit -v is set, or something else is mapped there). " +
				"Code built with -fsanitize=address cannot run; all other checks are on.")
		}
	}
	return s
}

// Handle runs the handler of a call and stores its result.
func (s *Sanitizer) Handle(c *Call) {
	hook := &s.hooks[c.Hook]
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer s.Contain(hook.Name)
	if s.runtime.Load() == nil && hook.Library() == LibraryHSA && hook.Name != "hsa_init" && hook.Gate != GateWait {
		c.Result = s.forward(c)
		return
	}
	c.Result = hook.handle(s, c)
}

// Contain is deferred, and turns a panic into a message that says whose failure it is.
func (s *Sanitizer) Contain(activity string) {
	r := recover()
	if r == nil {
		return
	}
	if s.options.Verbosity > 0 {
		s.sink.Text(string(debug.Stack()))
	}
	if hsabind.IsFault(r) {
		s.Fail(ExitInternal, "cannot use the memory behind an argument of %s. "+
			"Unless the program passed a bad pointer, this is a bug in hsasan.", activity)
	}
	s.Fail(ExitInternal, "internal error in %s: %v. This is a bug in hsasan, not in the program; "+
		"verbosity=1 prints details.", activity, r)
}

// forward calls the real function with the call's arguments as they now are.
func (s *Sanitizer) forward(c *Call) uintptr {
	target := c.Real
	if rt := s.runtime.Load(); rt != nil && rt.reals[c.Hook] != 0 {
		target = rt.reals[c.Hook]
	}
	return target.Apply(c.Args[:s.hooks[c.Hook].Words])
}

func (s *Sanitizer) forwardHSA(c *Call) hsabind.Status   { return hsabind.Status(s.forward(c)) }
func (s *Sanitizer) forwardHIP(c *Call) hsabind.HIPError { return hsabind.HIPError(s.forward(c)) }

func (s *Sanitizer) nameOf(c *Call) string { return s.hooks[c.Hook].Name }

// entry is the C function that leads to an internal hook.
func (s *Sanitizer) entry(name string) hsabind.Func {
	return s.Shared.Entries[slices.IndexFunc(s.hooks, func(h Hook) bool { return h.Name == name })]
}

// noticeOnce prints a notice the first time that its format is used.
func (s *Sanitizer) noticeOnce(format string, args ...any) {
	if _, repeated := s.notices.LoadOrStore(format, true); !repeated {
		s.sink.Notice("%s", fmt.Sprintf(format, args...))
	}
}
