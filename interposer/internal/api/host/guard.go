package host

import (
	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// C raises these only for memory that the check for stream races guards.

type guardFaultArgs struct {
	Address mem.Address
	Write   call.Word
}

func (f *Frontend) guardFault(c call.Call, a *guardFaultArgs) (heard uint32) {
	if pcs := c.PCs(); len(pcs) > 0 {
		pcs[0]++ // it is the instruction itself, not a return address
	}
	if f.core.Streams.Faulted(c, a.Address, a.Write != 0) {
		return 1
	}
	return 0
}

type passingArgs struct {
	rangeArgs
	How cabi.Passing
}

func (f *Frontend) guardPassing(c call.Call, a *passingArgs) {
	f.core.Streams.Passing(c, mem.SpanOf(a.Start, a.Size), a.How)
}
