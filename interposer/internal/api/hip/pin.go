package hip

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/pin"
)

type registerArgs struct {
	Start mem.Address
	Size  uint64
	_     call.Word
}

// hostRegister keeps only the first pin at an address, as HIP does: one call unregisters it.
func (f *Frontend) hostRegister(c call.Call, a *registerArgs) hsabind.HIPError {
	r := mem.SpanOf(a.Start, a.Size)
	f.mlocked.Unpin(r)
	status := c.ForwardHIP()
	if _, runtimes := f.core.Heap.Backed(r.Start); status == hsabind.HIPSuccess && r.Size() > 0 && !runtimes && f.core.Pins.At(r.Start, pin.HIP) == nil {
		f.core.Pins.Add(&pin.Pin{Span: r, Kind: pin.HIP, Alias: c.Notes().Alias, By: c.Context()})
		f.core.Pinned(r)
	}
	return status
}

// hostUnregister, like hipFree, accepts any pointer into the range, by either of its addresses.
// The pin is looked for first, as another thread may have the device's address by the time HIP returns.
func (f *Frontend) hostUnregister(c call.Call, pointer *mem.Address) hsabind.HIPError {
	p := f.core.Pins.Last(func(p *pin.Pin) bool { return p.Kind == pin.HIP && (p.Has(*pointer) || p.OnDevice().Has(*pointer)) })
	status := c.ForwardHIP()
	if status == hsabind.HIPSuccess && p != nil {
		f.core.Pins.Remove(p)
		f.finishedAll()
		f.core.Unpinned(c, p.Span)
	}
	return status
}
