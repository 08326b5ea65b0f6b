package refusal

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/stack"
)

const notTransferred = "Nothing was copied or filled."

// Transfers hears the status of a call of HIP's that copies or fills. One with a symbol waits for SymbolTransfer.
func (r *Reporter) Transfers(c call.Call, transfers []observe.Transfer, status hsabind.HIPError) {
	if r.wants(status) && !slices.ContainsFunc(transfers, func(t observe.Transfer) bool { return t.OfSymbol }) {
		r.reportTransfers(c, transfers, status)
	}
}

// SymbolTransfer hears of a refused copy to or from a variable, which was no overflow.
func (r *Reporter) SymbolTransfer(c call.Call, t observe.Transfer, status hsabind.HIPError) {
	if r.wants(status) {
		r.reportTransfers(c, []observe.Transfer{t}, status)
	}
}

func (r *Reporter) reportTransfers(c call.Call, transfers []observe.Transfer, status hsabind.HIPError) {
	cause := explainStatus(status)
	for _, t := range transfers {
		cause = cmp.Or(cause, r.explainTransfer(t))
	}
	r.Core.Verdict.Report(finding(c, r.nameOf(status), cause, notTransferred))
}

func (r *Reporter) explainTransfer(t observe.Transfer) string {
	to, from := t.To, t.From
	_, toGPU := r.Core.Heap.At(to.Start)
	_, fromGPU := r.Core.Heap.At(from.Start)
	switch {
	case r.isDead(t.Stream):
		return deadStream
	case t.OfSymbol:
		return ""
	case !to.Empty() && from.Empty() && !toGPU:
		return fmt.Sprintf("The destination, %#x, is not memory that HIP has allocated.", to.Start)
	case to.Empty() || from.Empty():
		return "Look for a null pointer, or a size or pitch that is not valid."
	case !toGPU && !fromGPU:
		return fmt.Sprintf("Neither the destination, %#x, nor the source, %#x, is memory that HIP has allocated.", to.Start, from.Start)
	}
	return ""
}

// Transfer hears of a copy or fill that another runtime has refused for its arguments.
func (r *Reporter) Transfer(c call.Call, status string) {
	if r.Core.Options.DetectAPIErrors {
		r.Core.Verdict.Report(finding(c, status, "", notTransferred))
	}
}

// hsaMistakes names the statuses with which HSA refuses a transfer for its arguments.
var hsaMistakes = map[hsabind.Status]string{
	hsabind.ErrorInvalidArgument:   "HSA_STATUS_ERROR_INVALID_ARGUMENT",
	hsabind.ErrorInvalidAllocation: "HSA_STATUS_ERROR_INVALID_ALLOCATION",
	0x1004:                         "HSA_STATUS_ERROR_INVALID_AGENT",
	0x1006:                         "HSA_STATUS_ERROR_INVALID_SIGNAL",
}

// HSATransfer hears the status of a copy or fill of HSA's. The runtimes above it check their own.
func HSATransfer(process *core.Core, c call.Call, status hsabind.Status) {
	if status == hsabind.Success || !process.Options.DetectAPIErrors {
		return
	}
	if name := hsaMistakes[status]; name != "" && c.Owner() == stack.Program {
		process.Verdict.Report(finding(c, name, "", notTransferred))
	}
}
