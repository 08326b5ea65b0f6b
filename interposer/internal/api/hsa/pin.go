package hsa

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/pin"
	"github.com/hsasan/hsasan/interposer/internal/stack"
)

type lockArgs struct {
	rangeArgs
	_      [2]call.Word
	Result call.Pointer[mem.Address]
}

type lockToPoolArgs struct {
	rangeArgs
	_      [4]call.Word
	Result call.Pointer[mem.Address]
}

func (f *Frontend) lock(c call.Call, a *lockArgs) hsabind.Status {
	return f.pin(c, a.span(), a.Result.Get())
}

func (f *Frontend) lockToPool(c call.Call, a *lockToPoolArgs) hsabind.Status {
	return f.pin(c, a.span(), a.Result.Get())
}

func (f *Frontend) pin(c call.Call, host mem.Span, result *mem.Address) hsabind.Status {
	owner := c.Owner()
	if owner == stack.Program {
		f.mlocked.Unpin(host)
	} else if owner == stack.Offload && result != nil {
		if alias, answered := f.mlocked.Lock(host); answered {
			*result = alias
			return hsabind.Success
		}
	}
	if owner == stack.Program || c.Within(call.Pins) {
		defer f.core.Heap.Settle(f.core.Spread(c, host.Size()))
	}
	status := c.ForwardHSA()
	if _, pinnedAlready := f.core.Heap.Backed(host.Start); status != hsabind.Success || pinnedAlready {
		return status
	}
	alias := mem.SpanOf(*result, host.Size())
	switch {
	case owner == stack.Program:
		f.core.Pins.Add(&pin.Pin{Span: host, Kind: pin.HSA, Alias: alias.Start, By: c.Context()})
		f.core.Pinned(host)
	case c.Within(call.Pins):
		c.Outer().Notes().Alias = alias.Start
	default:
		f.core.Heap.ForgetAliases(alias)
		f.core.Observers.Pinned(host, alias.Start, owner != stack.HIP || c.Nested() && c.Outer().Notes().Unpinned.Overlaps(host))
		return status
	}
	if alias != host {
		f.core.Pins.AddAlias(host.Start, alias, c.Context(), c.ID())
	}
	return status
}

func (f *Frontend) unlock(c call.Call, a *pointerArgs) hsabind.Status {
	host, owner := a.Pointer, c.Owner()
	if owner == stack.Offload && f.mlocked.Unlock(host) {
		return hsabind.Success
	}
	if owner == stack.Program {
		host = f.dropPin(c, a.Pointer)
	}
	f.core.Observers.Unpinned(host)
	var status hsabind.Status
	forward := func() bool { status = c.ForwardHSA(); return status == hsabind.Success }
	if alias, ends := f.core.Pins.DropAlias(host, owner == stack.Program || c.Within(call.Unpins)); !ends || !f.core.Release(c, &alias, forward) {
		forward()
	}
	return status
}

// dropPin ends the program's newest pin at an address, and returns its host address. The runtime takes the device's too.
func (f *Frontend) dropPin(c call.Call, a mem.Address) (host mem.Address) {
	pins := &f.core.Pins
	p := pins.At(a, pin.HSA)
	if p == nil {
		if p = pins.Last(func(p *pin.Pin) bool { return p.Kind == pin.HSA && p.Alias == a }); p == nil {
			return a
		}
	}
	pins.Remove(p)
	defer f.core.Unpinned(c, p.Span)
	if p.Alias == p.Start && pins.Overlapping(p.Span) == nil {
		f.core.Observers.Releasing(c, p.Span, heap.Ref{})
	}
	return p.Start
}
