// Package unwritten is detect_uninitialized outside kernels: it fills new memory with a pattern,
// and tells package uninit of allocations, pools and copies.
package unwritten

import (
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/detect/uninit"
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/check/detectors"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// Check is safe for concurrent use.
type Check struct {
	core      *core.Core
	selection *detectors.Selection
	memory    *uninit.Memory
	pattern   uninit.Pattern
	filler    []byte // holds the pattern
	// followsAll says that every kernel is followed, so that a large buffer need not be filled at once.
	followsAll bool

	recycled  spanSet     // what the program's pools have taken back
	untracked atomic.Bool // kernels may run that we do not hear of
	impatient atomic.Bool // a wait for the GPU has timed out, and it has not been idle since
}

// New returns the check, which is to be added to the core's observers.
func New(c *core.Core, selection *detectors.Selection) *Check {
	if !c.FollowsKernels() {
		c.Verdict.Sink.Notice("new memory is filled with NaNs, but their uses are not reported: that needs precheck, or device=mock and mock_checks=1.")
	}
	k := &Check{core: c, selection: selection, pattern: uninit.NaNs, followsAll: c.ExactKernels && c.Options.Kernels == ""}
	if k.followsAll {
		k.pattern = uninit.Tiny
	}
	k.memory, k.filler = uninit.NewMemory(k.pattern), make([]byte, 256<<10)
	k.pattern.Fill(k.filler, 0)
	return k
}

func rangeOf(r mem.Span) uninit.Range {
	return uninit.Range{Start: uninit.Address(r.Start), End: uninit.Address(r.End)}
}

func (k *Check) now() uninit.Time { return uninit.Time(k.core.Clock.Tick()) }

// Watch implements observe.Kernels. HIP's own kernels need no following, as their copies are known.
func (k *Check) Watch(d *work.Dispatch) gpuevent.Tool {
	if d.Kernel.IsHIPs() || !k.selection.Selects(d.Kernel) {
		return nil
	}
	if k.core.Prechecks() {
		k.allowForOthers(d)
	}
	launched := d.At
	if launched == 0 {
		launched = order.Now
	}
	k.memory.Advance(uninit.Time(launched))
	return uninit.NewTool(k.memory, d, func(f uninit.Finding) { k.reportUse(d, f) })
}

// Allocated implements observe.Allocations.
func (k *Check) Allocated(c call.Call, chunk heap.Chunk) {
	if chunk.Reused != 0 {
		k.reuse(c, &chunk)
		return
	}
	k.memory.Forget(rangeOf(chunk.Block))
	if !isPrograms(c, &chunk) {
		return
	}
	var filled []uninit.Range
	for _, part := range k.partsToFill(chunk.User, chunk.Place != mem.Host) {
		if k.fill(&chunk, part) {
			filled = append(filled, rangeOf(part))
		}
	}
	if k.core.ExactKernels {
		k.memory.Track(rangeOf(chunk.User), k.followsAll && chunk.Place != mem.Host, filled...)
	} else if k.core.Prechecks() && filled != nil {
		k.memory.Track(rangeOf(chunk.User), false, edgesOf(chunk.User)...)
	}
}

// isPrograms leaves out the runtimes' own buffers, for some of which they count on the driver's zeros.
func isPrograms(c call.Call, chunk *heap.Chunk) bool {
	switch {
	case chunk.Family.IsHIP():
		return true
	case !chunk.Family.IsAllocation() || c.Nested():
		return false
	}
	return chunk.Owner == stack.Program || chunk.Owner == stack.Offload && chunk.Place != mem.Host
}

// Releasing implements observe.Releases.
func (k *Check) Releasing(_ call.Call, r mem.Span, _ heap.Ref) { k.forget(r) }

// Unloading implements observe.Unloading.
func (k *Check) Unloading() { k.forget(mem.Everything()) }

func (k *Check) forget(r mem.Span) {
	k.memory.Forget(rangeOf(r))
	k.recycled.take(r)
}

// Untracked implements observe.Untracked.
func (k *Check) Untracked() { k.untracked.Store(true) }
