// Package nocode notices when a program's kernels do not run because it has no code for the mock.
// The runtimes only return an error then, which many programs ignore, and the run would pass.
//
// A launch with no code ends the run. A load that fails does not, since the program may be probing
// and go on to another module. It counts if the program launches what it did not get, or runs nothing at all.
package nocode

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/internal/device"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
)

// Event is a call that concerns GPU code.
type Event struct {
	Use    cabi.CodeUse
	Status uint32  // the runtime's answer; for a registered kernel, to being asked to load it
	Handle uintptr // the function that is launched, or that a search left in its result
	Kernel string  // as mangled, if one is named
	Path   string  // the file that holds the code, if any does
	Image  uintptr // where the code is in memory, if it is
	PCs    []uintptr
	Thread report.ThreadID
}

// Watcher follows one process. Its methods return the reason to end the run, or nil, and are safe for concurrent use.
type Watcher struct {
	// Mock is the GPU that code must be built for.
	Mock codeobject.Target
	// OffloadDisabled says that the user has told OpenMP to run target regions on the host.
	OffloadDisabled bool
	// Read lists the code that an event names.
	Read func(Event) []codeobject.Entry
	// Loaded lists the code in the program and its libraries.
	Loaded func() []codeobject.Entry

	mu         sync.Mutex
	latest     Event              // the last load that HIP accepted, which may only mean that it loads it later
	refused    *code              // the last that HIP refused
	replaced   bool               // HIP has accepted other code since
	refusedHSA *code              // the same, until HSA accepts other code
	found      map[uintptr]bool   // the functions that searches gave
	notFound   map[uintptr]string // the kernels whose searches failed, by what those left as their result
}

// New returns the watcher of this process.
func New(arch string, getenv func(string) string) *Watcher {
	return &Watcher{
		Mock: device.MockTarget(arch, device.WantsXNACK(getenv)), Read: readCode, Loaded: device.LoadedCode,
		OffloadDisabled: strings.EqualFold(strings.TrimSpace(getenv("OMP_TARGET_OFFLOAD")), "disabled"),
	}
}

// code is something that the program loaded, or tried to.
type code struct {
	Event
	entries []codeobject.Entry
}

// The statuses with which the runtimes refuse code. Which one comes depends on the release.
var (
	hipRefusals = []uint32{
		98,  // hipErrorInvalidDeviceFunction
		200, // hipErrorInvalidImage
		cabi.NoBinaryForGPU,
		218, // hipErrorInvalidKernelFile
		303, // hipErrorSharedObjectInitFailed
	}
	hsaRefusals = []uint32{
		0x100d, // HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS
		0x100f, // HSA_STATUS_ERROR_INVALID_ISA
		0x1017, // HSA_STATUS_ERROR_INVALID_ISA_NAME
	}
)

// Observe hears of a launch before it is made, and of any other call afterwards.
func (w *Watcher) Observe(e Event) *report.Report {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch e.Use {
	case cabi.UseLaunchKernel:
		if c := w.read(e); w.isRefusal(c) {
			return w.describe(c, e)
		}
	case cabi.UseLaunchFunction:
		if kernel, unset := w.notFound[e.Handle]; w.refused != nil && (unset || e.Handle == 0 && !w.replaced) {
			e.Kernel = kernel
			return w.describe(w.refused, e)
		}
	case cabi.UseOffload:
		if c := w.read(e); !w.OffloadDisabled && w.lacks(c.entries) {
			return w.describe(c, e)
		}
	case cabi.UseLoadFile, cabi.UseLoadImage:
		if e.Status == 0 {
			w.latest, w.replaced = e, true
		} else if c := w.read(e); w.isRefusal(c) && len(c.entries) > 0 { // what is no GPU code fails on any device
			w.refused, w.replaced = c, false
		}
	case cabi.UseLoadExecutable:
		if e.Status == 0 {
			w.refusedHSA = nil
		} else if slices.Contains(hsaRefusals, e.Status) {
			w.refusedHSA = &code{Event: e}
		}
	case cabi.UseFindFunction, cabi.UseFindKernel:
		w.searched(e)
	}
	return nil
}

func (w *Watcher) searched(e Event) {
	const maxHandles = 1 << 16
	if w.found == nil || len(w.found) >= maxHandles {
		w.found, w.notFound = map[uintptr]bool{}, map[uintptr]string{}
	}
	if e.Status == 0 {
		delete(w.notFound, e.Handle)
		w.found[e.Handle] = true
		return
	}
	source := w.latest
	if e.Use == cabi.UseFindKernel {
		source = e
	}
	if holder := w.read(source); w.lacks(holder.entries) {
		w.refused, w.replaced = holder, false
	}
	// A search that fails may leave a good function there, which an earlier one found.
	if w.refused != nil && !w.replaced && !w.found[e.Handle] && len(w.notFound) < maxHandles {
		w.notFound[e.Handle] = e.Kernel
	}
}

// Suspicious reports whether any code has been refused. Until then, Observe need not hear of
// launches of modules' functions.
func (w *Watcher) Suspicious() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.refused != nil || w.refusedHSA != nil
}

// Exiting is for a process that ends without having launched a kernel through HIP.
func (w *Watcher) Exiting() *report.Report {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := w.refusedHSA
	if w.refused != nil && !w.replaced {
		c = w.refused
	}
	if c == nil {
		return nil
	}
	r := w.describe(c, c.Event)
	r.Detail = "no kernel ran: " + r.Detail
	return r
}

// Aborting is for HIP's call of abort, with which HIP 5 answers missing code. The event is the call
// under way, if that is one that is watched. Any other can only have been the first, which loads every bundle.
func (w *Watcher) Aborting(e Event) *report.Report {
	if e.Use != cabi.UseNone {
		if c := w.read(e); e.Use == cabi.UseLaunchKernel || w.lacks(c.entries) {
			return w.describe(c, e)
		}
	}
	if stranded := codeobject.Stranded(w.Loaded(), w.Mock); len(stranded) > 0 {
		return w.describe(&code{Event{Path: stranded[0][0].Path}, stranded[0]}, Event{PCs: e.PCs, Thread: e.Thread})
	}
	return nil
}

func (w *Watcher) read(e Event) *code { return &code{e, w.Read(e)} }

// isRefusal takes any error for code that cannot run: HIP 6.4 calls such a bundle an invalid value.
func (w *Watcher) isRefusal(c *code) bool {
	return slices.Contains(hipRefusals, c.Status) || c.Status != 0 && w.lacks(c.entries)
}

func (w *Watcher) lacks(entries []codeobject.Entry) bool {
	return len(entries) > 0 && len(codeobject.Runnable(entries, w.Mock)) == 0
}

// describe says that some code is of no use to a call.
func (w *Watcher) describe(c *code, call Event) *report.Report {
	r := &report.Report{Kind: report.NoCodeForGPU, Stack: symbolize.Host(call.PCs), Thread: call.Thread}
	source, mock := cmp.Or(c.Path, "a module loaded from memory"), w.Mock.Arch
	switch {
	case len(c.entries) == 0:
		r.Detail = fmt.Sprintf("%s has no code that the runtime can load on the mock's %s", source, mock)
	case w.lacks(c.entries):
		if len(codeobject.Runnable(c.entries, codeobject.Target{Arch: mock})) > 0 {
			mock = w.Mock.String()
		}
		r.Detail = fmt.Sprintf("%s has no code for the mock's %s, only for %s", source, mock, device.Targets(c.entries))
	default:
		r.Detail = fmt.Sprintf("the runtime cannot use the code that %s has for the mock's %s", source, mock)
	}
	if call.Kernel != "" {
		r.Kernel = &report.Kernel{Name: symbolize.Demangle(call.Kernel)}
		r.Detail = fmt.Sprintf("kernel %s cannot run: %s", r.Kernel.Name, r.Detail)
	}
	r.Hints = []string{device.Advice(c.entries, w.Mock)}
	return r
}
