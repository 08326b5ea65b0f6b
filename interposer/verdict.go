package interposer

import (
	"sync/atomic"

	"github.com/hsasan/hsasan/interposer/report"
)

// Exit statuses that are not about a bug in the program.
const (
	ExitUsage       = 2
	ExitUnsupported = 3
	ExitInternal    = 4
)

// Emit writes a report, and with halt_on_error ends the process. It returns false for
// a report that is nil or suppressed, after which the call should go on as it would without us.
func (s *Sanitizer) Emit(r *report.Report) bool {
	if r == nil {
		return false
	}
	s.reporting.Lock() // kept while halting, so that no other thread starts a second report
	defer s.reporting.Unlock()
	if !s.record(r) {
		return false
	}
	if s.options.HaltOnError {
		s.halt()
	}
	return true
}

// record writes a report, and makes sure that the run fails unless it is suppressed.
func (s *Sanitizer) record(r *report.Report) bool {
	if !s.sink.Emit(r) {
		return false
	}
	s.failRun()
	return true
}

func (s *Sanitizer) failRun() {
	atomic.StoreUint32(&s.Shared.FailureStatus, uint32(max(s.options.ExitCode, 1)))
}

// halt ends a run that has reported.
func (s *Sanitizer) halt() {
	s.sink.Close()
	if s.options.AbortOnError {
		s.Abort()
	}
	s.Exit(int(atomic.LoadUint32(&s.Shared.FailureStatus)))
}

// Fail ends the process for a reason that is no finding.
func (s *Sanitizer) Fail(status int, format string, args ...any) {
	s.sink.Notice(format, args...)
	s.sink.Close()
	s.Exit(status)
}
