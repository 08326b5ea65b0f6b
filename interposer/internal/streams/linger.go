package streams

import (
	"time"

	"github.com/hsasan/hsasan/interposer/internal/stack"
)

// lingering makes the work of different host threads overlap, if nothing keeps it from that. What one thread has waited
// for counts for all, so two that race would otherwise be found only when they happen to submit at the same time.
type lingering struct{ done map[stack.Trace]bool }

// pause says how long to put off the end of an operation. It is 0 but for the first few of a program with several threads.
func (l *lingering) pause(by stack.Trace) time.Duration {
	const most, each = 16, 50 * time.Millisecond
	if by.Thread == 0 && l.done == nil || len(l.done) == most || l.done[by] {
		return 0
	}
	if l.done == nil {
		l.done = map[stack.Trace]bool{}
	}
	l.done[by] = true
	return each
}
