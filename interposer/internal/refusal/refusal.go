// Package refusal explains the launches, copies and fills that a runtime has refused.
// Few programs look at those statuses, and then the work is just not done.
package refusal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/bounds"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
)

// Reporter is safe for concurrent use. It leaves HIP's last error as it finds it.
type Reporter struct {
	Core *core.Core

	mu      sync.Mutex
	noticed map[site]bool
}

// site is the launches that share a notice.
type site struct {
	stack  stack.ID
	kernel mem.Address
}

// Launch hears of a call whose kernels HIP has refused. That is a report under detect_api_errors, and otherwise a notice.
func (r *Reporter) Launch(c call.Call, launches []Launch, status hsabind.HIPError) {
	if !isMistake(status) && status != rocm.ErrorOutOfMemory || r.Core.ExactKernels && status == rocm.ErrorNoBinaryForGPU { // package nocode has judged that
		return
	}
	var handle mem.Address
	if len(launches) > 0 {
		if handle = launches[0].Kernel; r.isFrameworksNoOp(c, launches[0]) {
			return
		}
	}
	explain := sync.OnceValues(func() (string, string) { return r.explainLaunch(launches, status) })
	if status == rocm.ErrorOutOfMemory { // HIP 5 also says this of too much shared memory
		if _, cause := explain(); cause == "" {
			return
		}
	}
	r.Refused(c, handle, r.nameOf(status), explain)
}

// isFrameworksNoOp is true of an empty grid that a library launches for an empty problem. No work is lost, and the user cannot mend it.
func (r *Reporter) isFrameworksNoOp(c call.Call, l Launch) bool {
	if l.Unknown || l.Grid.Volume() > 0 {
		return false
	}
	frames := r.Core.Verdict.Symbols.Host(c.Stack().Stack)
	own, _ := frames.UserFrame()
	caller := slices.IndexFunc(frames, func(f report.Frame) bool { return !f.IsRuntime() })
	return caller >= 0 && frames[caller] != own
}

// Refused is Launch for any runtime. Explain is called only if there is something to print, and either answer may be empty.
func (r *Reporter) Refused(c call.Call, handle mem.Address, status string, explain func() (kernel, cause string)) {
	at, reports := site{c.Stack().Stack, handle}, r.Core.Options.DetectAPIErrors
	if !reports && !r.isNew(at) {
		return
	}
	kernel, cause := explain()
	if reports {
		f := finding(c, status, cause, "The kernel did not run.")
		if kernel != "" {
			f.Suspects, f.SuspectsTitle = []diagnose.Suspect{{Function: kernel}}, "the kernel"
		}
		r.Core.Verdict.Report(f)
		return
	}
	subject := "a kernel"
	if kernel != "" {
		subject = "kernel " + kernel
	}
	frame, _ := r.Core.Verdict.Symbols.Host(at.stack).UserFrame()
	r.Core.Verdict.Sink.Notice("warning: %s did not run, as %s returned %s. %s\n%s", subject,
		functionOf(c), status, cmp.Or(cause, "Check the status of the launch."), report.FormatStack(report.Stack{frame}))
}

// isNew bounds the notices of a program that tries many launches.
func (r *Reporter) isNew(at site) bool {
	const most = 10
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.noticed[at] {
		return false
	}
	if len(r.noticed) == most {
		r.Core.Verdict.NoticeOnce("more launches were refused; detect_api_errors=1 with halt_on_error=0 lists them all.")
		return false
	}
	if r.noticed == nil {
		r.noticed = map[site]bool{}
	}
	r.noticed[at] = true
	return true
}

// Work hears the status of any other call of HIP's that submits work, such as a graph's launch.
func (r *Reporter) Work(c call.Call, status hsabind.HIPError) {
	if r.wants(status) {
		r.Core.Verdict.Report(finding(c, r.nameOf(status), explainStatus(status), "The work was not done."))
	}
}

func (r *Reporter) wants(status hsabind.HIPError) bool {
	return status != hsabind.HIPSuccess && r.Core.Options.DetectAPIErrors && isMistake(status)
}

// isMistake leaves out the answers that a correct program can get.
func isMistake(status hsabind.HIPError) bool {
	switch status {
	case rocm.ErrorOutOfMemory, rocm.ErrorNotReady, rocm.ErrorDeinitialized, rocm.ErrorNoDevice:
		return false
	default:
		return true
	}
}

func finding(c call.Call, status, cause, effect string) *diagnose.Finding {
	f := bounds.In(c, report.APIError, 0)
	f.Detail = functionOf(c) + " returned " + status
	f.Hints = []string{strings.TrimSpace(cause + " " + effect)}
	return f
}

func functionOf(c call.Call) string {
	name, _, _ := strings.Cut(symbolize.Demangle(c.Name()), "(")
	return name
}

func (r *Reporter) nameOf(status hsabind.HIPError) string {
	var name string
	if query := r.Core.HIP.Function("hipGetErrorName"); query != 0 {
		name = text(query.Call(uintptr(status)))
	}
	return cmp.Or(name, fmt.Sprint("error ", uint32(status)))
}

// text reads a C string, which may be null.
func text(pointer uintptr) (s string) {
	hsabind.Try(func() { s = unix.BytePtrToString(hsabind.At[byte](mem.Address(pointer))) })
	return s
}

const deadStream = "The stream is not valid: it was destroyed, or never made."

// isDead asks in the one way that sets no last error.
func (r *Reporter) isDead(stream rocm.Stream) bool {
	return stream > hsabind.HIPStreamPerThread && r.deviceOf(stream) < 0
}

func (r *Reporter) deviceOf(stream rocm.Stream) int32 {
	query := r.Core.HIP.Function("hipGetStreamDeviceId")
	if stream <= hsabind.HIPStreamPerThread {
		stream = 0
	}
	if query == 0 {
		return 0
	}
	return int32(query.Call(uintptr(stream)))
}

// explainStatus says what can be told from a status alone, which may be nothing.
func explainStatus(status hsabind.HIPError) string {
	switch {
	case status >= rocm.ErrorCaptureFirst && status <= rocm.ErrorCaptureLast:
		return "A stream is being captured into a graph, and this call does not fit that capture."
	case status == rocm.ErrorInvalidDirection:
		return "The hipMemcpyKind is not valid here. hipMemcpyDefault lets HIP tell the direction from the pointers."
	case status == rocm.ErrorInvalidPitch:
		return "A pitch is less than the width of a row, or more than the device allows."
	case status == rocm.ErrorInvalidSymbol:
		return "The symbol is not a registered __device__ or __constant__ variable."
	case status == rocm.ErrorInvalidDeviceFunction:
		return "The function is not a registered kernel, or has no code for this GPU."
	case status == rocm.ErrorNoBinaryForGPU:
		return "The program has no code for this GPU; \"hsasan doctor PROGRAM\" lists what it has."
	case status == rocm.ErrorCooperativeTooLarge:
		return "A cooperative grid must fit on the GPU at once; hipOccupancyMaxActiveBlocksPerMultiprocessor gives the limit."
	}
	return ""
}
