// Package interposer checks the HSA and HIP calls of a program, and the accesses of its kernels.
//
// It is a facade for cbridge. The front ends in internal/api decode calls, the packages that internal/core
// joins own the state, and the checks in internal/check observe both. checks.go lists those.
package interposer

import (
	"runtime/debug"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/internal/api/hip"
	"github.com/hsasan/hsasan/interposer/internal/api/host"
	"github.com/hsasan/hsasan/interposer/internal/api/hsa"
	"github.com/hsasan/hsasan/interposer/internal/api/kokkos"
	"github.com/hsasan/hsasan/interposer/internal/api/opencl"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/check/tally"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/mlock"
	"github.com/hsasan/hsasan/interposer/internal/python"
	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/shadow"
)

// Exit statuses that are not about a bug in the program.
const (
	ExitUsage       = cabi.ExitUsage
	ExitUnsupported = cabi.ExitUnsupported
	ExitInternal    = cabi.ExitInternal
)

// Process is what the sanitizer needs of the process around it.
type Process struct {
	Shared   *Shared
	Shadow   shadow.Memory
	HostASan *hsabind.HostASan // nil unless the program has that runtime

	// ExactKernels says that the device asks a KernelChecker about every access.
	ExactKernels bool
	// Attach gives a run on the CPU its checker and that checker's tools. Only precheck needs it.
	Attach func(*KernelChecker, *compute.Dispatch)

	Getenv   func(name string) string
	FindHIP  func(name string) hsabind.Func
	ModuleAt func(pc uintptr) string                          // takes the dynamic linker's lock
	Mlocked  func(Address) (start, end Address, mlocked bool) // the range of an mlock call
	Doorbell func()                                           // work has been submitted
	Exit     func(status int)                                 // without running exit handlers
	Abort    func()

	DriverCalls func() uint64 // nil unless the device counts them

	PythonExport func(name string) Address // gives an export of the process's CPython, or 0; may be nil

	// OverrunBlock is nil unless malloc's blocks are tracked. It gives the one that a range runs past, and who allocated it.
	OverrunBlock func(start, end Address) (blockStart, blockEnd Address, caller uintptr)
}

// Sanitizer is one process's checks.
type Sanitizer struct {
	Process
	core *core.Core
	hsa  *hsa.Frontend
}

// New returns a sanitizer that waits for the runtime to be initialised.
func New(process Process, o options.Options, sink *report.Sink) *Sanitizer {
	const leastDepth, runtimeFrames = 30, 12 // a launch stack starts inside HIP and ROCr
	s := &Sanitizer{Process: process}
	s.core = core.New(core.Process{
		Shared: (*call.Shared)(process.Shared), Shadow: process.Shadow, HostASan: process.HostASan, ExactKernels: process.ExactKernels,
		Getenv: process.Getenv, FindHIP: process.FindHIP, ModuleAt: process.ModuleAt, Mlocked: process.Mlocked,
		Doorbell: process.Doorbell, Exit: process.Exit, Abort: process.Abort,
	}, o, sink)
	if process.PythonExport != nil {
		s.core.Table.Python = python.Find(process.PythonExport)
	}
	mlocked := mlock.New(s.core)
	s.hsa = hsa.New(s.core, mlocked)
	openCL, views := opencl.New(s.core), kokkos.New(s.core)
	s.core.Table.Hooks = table(s.hsa, hip.New(s.core, mlocked), host.New(s.core, mlocked), openCL, views)
	s.core.Work.Annotate(openCL.Annotate)
	s.core.Work.Annotate(views.Annotate)
	s.checkHostBuffers(o, sink)
	addChecks(s.core, s.attach)
	s.core.Observers.Add(mlocked)
	s.core.Observers.Add(mockInUse{s})
	s.core.Observers.Add(openCL)
	if o.Verbosity > 0 {
		s.core.Observers.Add(driverCalls{s})
	}
	if o.Verbosity > 0 && o.Checks {
		s.core.Observers.Add(&tally.Check{Core: s.core})
	}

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

func (s *Sanitizer) checkHostBuffers(o options.Options, sink *report.Sink) {
	if !o.Checks || !o.CheckHostBuffers {
		return
	}
	if s.core.Bounds.OverrunBlock = s.OverrunBlock; s.OverrunBlock == nil && s.HostASan == nil { // which knows them better
		sink.Notice("check_host_buffers has no effect: it needs glibc's malloc, and must be set as the process starts.")
	}
}

// driverCalls prints their number at exit.
type driverCalls struct{ s *Sanitizer }

func (d driverCalls) Exited() {
	if d.s.DriverCalls != nil {
		d.s.core.Verdict.Sink.Notice("the runtime made %d driver calls", d.s.DriverCalls())
	}
}

// Handle runs the handler of a call and stores its result.
func (s *Sanitizer) Handle(c *Call) {
	in := s.core.Table.Call((*call.Frame)(unsafe.Pointer(c)))
	hook := in.Hook()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer s.Contain(hook.Name)
	c.Result = hook.Handle(in)
	s.core.Observers.Returned(in, c.Result)
}

// WithPython adds the calling thread's Python frames, if it has any, to its return addresses.
func (s *Sanitizer) WithPython(pcs []uintptr) []uintptr { return s.core.Table.Python.Extend(pcs) }

// Contain is deferred, and turns a panic into a message that says whose failure it is.
func (s *Sanitizer) Contain(activity string) { s.core.Verdict.Panicked(recover(), activity) }

// Emit writes a report, and with halt_on_error ends the process. It returns false for
// a report that is nil or suppressed, after which the call should go on as it would without us.
func (s *Sanitizer) Emit(r *report.Report) bool { return s.core.Verdict.Emit(r) }

// Fail ends the process for a reason that is no finding.
func (s *Sanitizer) Fail(status int, format string, args ...any) {
	s.core.Verdict.Fail(status, format, args...)
}

// ReportFault ends the process for a GPU page fault that the runtime will not hear of.
func (s *Sanitizer) ReportFault(address Address) {
	gpu := mem.Unknown
	if rt := s.core.HSA.Load(); rt != nil && len(rt.GPUs) == 1 {
		gpu = 0
	}
	s.core.ReportPageFault(gpu, mem.PageOf(address), false)
	s.core.Verdict.FailRun()
	s.core.Verdict.Halt()
}
