package hip

import (
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/pin"
)

// unpinForReset ends the pins that hipDeviceReset is about to, which it does with one GPU. HIP lists a pin under both its
// addresses, and releases it for each. That corrupts the heap if enough buffers have lower addresses, as ours all do.
func (f *Frontend) unpinForReset() {
	if rt := f.core.HSA.Load(); rt == nil || len(rt.GPUs) != 1 {
		return
	}
	for _, p := range f.core.Pins.Overlapping(mem.Everything()) {
		if p.Kind == pin.HIP && p.Alias != p.Start {
			f.core.HIP.CallUnseen("hipHostUnregister", uintptr(p.Start))
		}
	}
}
