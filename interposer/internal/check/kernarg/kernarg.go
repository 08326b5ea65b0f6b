// Package kernarg finds a buffer that is too short for its kernel's arguments.
// No access shows that, since compilers read arguments in blocks that overrun any buffer.
package kernarg

import (
	"fmt"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// Check has no state.
type Check struct {
	Core *core.Core
	// Disarm takes a buffer's canary out for good. Many programs leave out the
	// hidden arguments, and count on the rest of a fresh page to make them zero.
	Disarm func(call.Call, heap.Ref)
}

var _ observe.Launches = Check{}

// Submitted implements observe.Launches.
func (k Check) Submitted(c call.Call, d *work.Dispatch) {
	if d.Kernarg == 0 {
		return
	}
	buffer, ok := k.Core.Heap.Backed(d.Kernarg)
	if !ok || buffer.Owner != stack.Program || !buffer.Family.IsAllocation() ||
		mem.SpanOf(d.Kernarg, uint64(d.Kernel.KernargSize)).End <= buffer.User.End {
		return
	}
	if declared := mem.SpanOf(d.Kernarg, d.Kernel.Layout.Size); declared.Size() > 0 && declared.End > buffer.User.End {
		bad := max(declared.Start, buffer.User.End)
		k.Core.Verdict.Report(&diagnose.Finding{
			Kind: report.HeapBufferOverflow, Address: bad, Detail: "kernel arguments",
			Access: diagnose.AccessTo(declared, report.Read), By: diagnose.Actor{Call: d.By, Trim: diagnose.TrimRuntime},
			Regions: diagnose.Regions(k.Core.Heap.Snapshot(buffer.Ref, bad), bad),
			Hints: []string{fmt.Sprintf("%s has %d bytes of arguments. Size the packet's kernarg_address by "+
				"HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE.", d.Kernel.DisplayName(), declared.Size())},
		})
	}
	k.Disarm(c, buffer.Ref)
}
