// Package verdict takes findings to the sink, and ends the run when it must end.
package verdict

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report"
)

// Verdict is safe for concurrent use. Its callers hold no lock, but for notices.
type Verdict struct {
	Sink    *report.Sink
	Options *options.Options
	Shared  *call.Shared
	Symbols diagnose.Symbolizer
	// Generation changes whenever an address may have come to mean other code.
	Generation func() uint64
	Exit       func(status int)
	Abort      func()
	Reviewer   Reviewer // may be nil

	mu        sync.Mutex // is kept while halting, so that no other thread starts a second report
	notices   sync.Map   // formats that have been printed
	faultPage atomic.Uintptr
}

// Reviewer has a say on the findings in kernels that the device has yet to run. It ignores all others.
type Reviewer interface {
	// Doubts reports whether the device might not do what was found.
	Doubts(*diagnose.Finding) bool
	// Annotate adds to a finding, and reports whether it is of such a kernel.
	Annotate(*diagnose.Finding) bool
	// Foreseen returns the doubted finding that a page fault confirms, or nil.
	Foreseen(fault *diagnose.Finding) *diagnose.Finding
}

// Doubts reports whether a finding is to be dropped.
func (v *Verdict) Doubts(f *diagnose.Finding) bool { return v.Reviewer != nil && v.Reviewer.Doubts(f) }

type key struct {
	facts      string
	generation uint64
}

// Report writes a finding, and with halt_on_error ends the process. It returns false for a finding
// that is nil or suppressed, after which the call should go on as it would without us.
func (v *Verdict) Report(f *diagnose.Finding) bool { return v.report(f, v.Options.HaltOnError) }

// ReportBeforeFault is Report for an access that its kernel goes on to make.
func (v *Verdict) ReportBeforeFault(f *diagnose.Finding) {
	if v.Report(f) {
		v.faultPage.Store(uintptr(mem.PageOf(f.Address)))
	}
}

// ReportFault writes a GPU's page fault, and leaves the halting to the caller, unless the access was reported before.
func (v *Verdict) ReportFault(f *diagnose.Finding) bool {
	if page := uintptr(mem.PageOf(f.Address)); page != 0 && page == v.faultPage.Load() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.Sink.Notice("the GPU has faulted on the access reported above, so the program cannot go on.")
		v.Halt()
		return true
	}
	if v.Reviewer != nil {
		f = cmp.Or(v.Reviewer.Foreseen(f), f)
	}
	return v.report(f, false)
}

// ReportLost is Report for a fault of which the GPU gives no address. If a wild access has been reported ahead of it, that was the one.
func (v *Verdict) ReportLost(f *diagnose.Finding) {
	if v.faultPage.Load() >= mem.MaxSize {
		v.Sink.Notice("the GPU has faulted on the access reported above.")
		return
	}
	v.Report(f)
}

func (v *Verdict) report(f *diagnose.Finding, halt bool) bool {
	if f == nil {
		return false
	}
	k := key{f.Key(), v.Generation()}
	if reported, known := v.Sink.Repeat(k); known {
		return reported && v.conclude(halt, func() bool { return true })
	}
	if v.Doubts(f) {
		return false
	}
	foreseen := v.Reviewer != nil && v.Reviewer.Annotate(f)
	r := diagnose.Describe(f, v.Symbols)
	if command := v.rerun(f); command != "" {
		r.Hints = append(r.Hints, command)
	}
	reported := v.conclude(halt, func() bool { return v.Sink.EmitAs(k, r) })
	if reported && foreseen {
		v.faultPage.Store(uintptr(mem.PageOf(f.Address)))
	}
	return reported
}

// Emit is Report for what is described already.
func (v *Verdict) Emit(r *report.Report) bool {
	return r != nil && v.conclude(v.Options.HaltOnError, func() bool { return v.Sink.Emit(r) })
}

// Amend adds what only we know to a report that the program's own AddressSanitizer prints.
func (v *Verdict) Amend(f *diagnose.Finding) {
	v.Sink.Amend(diagnose.Describe(f, v.Symbols))
	v.FailRun()
}

// Leaks writes those that are not suppressed.
func (v *Verdict) Leaks(leaks []report.Leak) {
	v.conclude(false, func() bool { return v.Sink.Leaks(leaks) })
}

func (v *Verdict) conclude(halt bool, write func() (reported bool)) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !write() {
		return false
	}
	v.FailRun()
	if halt {
		v.Halt()
	}
	return true
}

// FailRun makes sure that the exit status is not 0.
func (v *Verdict) FailRun() {
	atomic.StoreUint32(&v.Shared.FailureStatus, uint32(max(v.Options.ExitCode, 1)))
}

// Halt ends a run that has reported.
func (v *Verdict) Halt() {
	v.Sink.Close()
	if v.Options.AbortOnError {
		v.Abort()
	}
	v.Exit(int(atomic.LoadUint32(&v.Shared.FailureStatus)))
}

// Close ends a run that has come to its own end.
func (v *Verdict) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.Sink.Close()
	if v.Options.AbortOnError && v.Sink.Reported() {
		v.Abort()
	}
}

// Fail ends the process for a reason that is no finding.
func (v *Verdict) Fail(status int, format string, args ...any) {
	if status == cabi.ExitUnsupported {
		v.Sink.Unsupported(&report.Report{Kind: report.Unsupported, Detail: fmt.Sprintf(format, args...)})
	} else {
		v.Sink.Notice(format, args...)
	}
	v.Sink.Close()
	v.Exit(status)
}

// NoticeOnce prints a notice the first time that its format is used.
func (v *Verdict) NoticeOnce(format string, args ...any) {
	if _, repeated := v.notices.LoadOrStore(format, true); !repeated {
		v.Sink.Notice(format, args...)
	}
}

// Contain is deferred, and turns a panic into a message that says whose failure it is.
func (v *Verdict) Contain(activity string) { v.Panicked(recover(), activity) }

// Panicked is Contain for a caller that has recovered itself. It returns if there was no panic.
func (v *Verdict) Panicked(recovered any, activity string) {
	if recovered == nil {
		return
	}
	if v.Options.Verbosity > 0 {
		v.Sink.Text(string(debug.Stack()))
	}
	if hsabind.IsFault(recovered) {
		v.Fail(cabi.ExitInternal, "cannot use the memory behind an argument of %s. "+
			"Unless the program passed a bad pointer, this is a bug in hsasan.", activity)
		return
	}
	v.Fail(cabi.ExitInternal, "internal error in %s: %v. This is a bug in hsasan, not in the program; "+
		"verbosity=1 prints details.", activity, recovered)
}
