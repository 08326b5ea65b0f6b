// Package host is the front end for what comes from the process itself: the functions of hsasan.h,
// libc's releases of memory, CPU faults, the program's own AddressSanitizer, and exit.
package host

import (
	"time"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/mlock"
	"github.com/hsasan/hsasan/interposer/internal/sys"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// Frontend has no state.
type Frontend struct {
	core    *core.Core
	mlocked *mlock.Cache
}

// New returns the front end.
func New(c *core.Core, mlocked *mlock.Cache) *Frontend { return &Frontend{c, mlocked} }

// Hooks is the front end's rows of the table.
func (f *Frontend) Hooks() []call.Hook {
	return call.Of(call.LibraryNone, []call.Hook{
		call.Event("__hsasan_pool_create", call.GateChecked, f.createPool),
		call.Event("__hsasan_pool_destroy", call.GateQuery, f.destroyPool),
		call.Event("__hsasan_pool_alloc", call.GateChecked, f.poolAllocate),
		call.Event("__hsasan_pool_free", call.GateChecked, f.poolFree),

		call.Checked("cpu_fault", f.cpuFault).With(call.Internal),
		call.Checked("guard_fault", f.guardFault).With(call.Internal),
		call.Event("guard_passing", call.GateChecked, f.guardPassing).With(call.Internal),
		call.Event("host_asan_report", call.GateChecked, f.asanReport).With(call.Internal),
		call.Event("host_release", call.GateChecked, f.release).With(call.Internal),
		call.Query("exiting", f.exiting).With(call.Internal),
		call.Query("exit_stalled", f.exitStalled).With(call.Internal),
		call.Event("host_range", call.GateChecked, f.hostRange).With(call.Internal),
		call.Event("exited", call.GateQuery, f.exited).With(call.Internal),
	})
}

// exiting runs before the destructors of the runtimes, and says whether kernels are still running.
// Those that the program did not wait for get a while to show their bugs.
func (f *Frontend) exiting(c call.Call, _ *call.None) (unfinished uint32) {
	const patience = 2 * time.Second
	var started []*work.Dispatch
	if !sys.Await(patience, func() bool { started = f.core.Work.Started(); return started == nil }) {
		f.core.Verdict.Sink.Notice("the program is exiting, and kernel %s has not finished. What is left of it may go unchecked.",
			started[0].Kernel.DisplayName())
		unfinished = 1
	}
	f.core.Stop(c)
	return unfinished
}

// exitStalled says whether the libraries' destructors may be waiting for a kernel, and then ends the run.
// It lists no leaks, as those destructors have not freed their buffers.
func (f *Frontend) exitStalled(call.Call, *call.None) (stalled uint32) {
	if f.core.Work.Started() == nil {
		return 0
	}
	f.core.Verdict.Close()
	return 1
}

// exited runs after every destructor.
func (f *Frontend) exited(call.Call, *call.None) {
	f.core.Observers.Exited()
	f.core.Verdict.Close()
}
