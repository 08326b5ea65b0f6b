package interposer

import (
	"slices"

	"github.com/hsasan/hsasan/interposer/report"
)

// launch is what a report says of a kernel.
type launch struct {
	kernel *kernel // nil if it is in no code object that we know
	by     trace
	at     tick
}

// launchTrace is traceOf without the limit on frames, for a stack that is a report's main one.
func (s *Sanitizer) launchTrace(c *Call) trace {
	return trace{s.heap.stacks.Put(c.pcs()), c.Thread, true}
}

// launchedSince lists the recent launches from a given time on, oldest first.
func (w *work) launchedSince(since tick) []launch {
	var launches []launch
	for i := w.launches - min(w.launches, recentLaunches); i < w.launches; i++ {
		if l := w.recent[i%recentLaunches]; l.at >= since {
			launches = addLaunch(launches, l)
		}
	}
	return launches
}

// addLaunch keeps the last few distinct launches.
func addLaunch(launches []launch, added launch) []launch {
	const most = 16
	launches = slices.DeleteFunc(launches, func(l launch) bool { return l.kernel == added.kernel && l.by == added.by })
	return append(slices.Delete(launches, 0, max(0, len(launches)+1-most)), added)
}

// describeLaunch drops the frames between our handler and the runtime function that the program called.
func (s *Sanitizer) describeLaunch(l launch) report.Kernel {
	described := report.Kernel{Name: l.kernel.displayName(), Launch: s.describeTrace(l.by)}
	if t := described.Launch; t != nil {
		for len(t.Stack) > 1 && ownerOfModule(t.Stack[0].Module) != ownerProgram && ownerOfModule(t.Stack[1].Module) != ownerProgram {
			t.Stack = t.Stack[1:]
		}
	}
	return described
}
