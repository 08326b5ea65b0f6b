package compute

import "github.com/hsasan/hsasan/mock/compute/jit"

// addressCache remembers where the page table and the checker agree, so that
// checking costs no more than translating does. Each worker has its own.
type addressCache struct {
	worker *worker
	epochs [2]uint64

	spans  jit.Spans
	filled []int // the slots of spans that are not empty

	recent [32]region
	found  int // how many regions have been put in recent
}

type region struct {
	jit.Span
	writable bool
}

func (c *addressCache) bind(w *worker) {
	c.worker = w
	c.forget(c.currentEpochs())
}

// revalidate forgets everything if an earlier answer may have become wrong.
func (c *addressCache) revalidate() {
	if now := c.currentEpochs(); now != c.epochs {
		c.forget(now)
	}
}

func (c *addressCache) currentEpochs() [2]uint64 {
	epochs := [2]uint64{c.worker.Pages.Epoch()}
	if c.worker.Checker != nil {
		epochs[1] = c.worker.Checker.Epoch()
	}
	return epochs
}

func (c *addressCache) forget(epochs [2]uint64) {
	for _, slot := range c.filled {
		c.spans[slot] = jit.Span{}
	}
	c.epochs, c.filled, c.found = epochs, c.filled[:0], 0
}

// refill puts the span around addr in a slot, and reports whether size bytes may be accessed there.
func (c *addressCache) refill(slot int, addr, size uint64) bool {
	r, ok := c.regionAt(addr)
	if write := slot%2 != 0; !ok || write && !r.writable {
		return false
	}
	if c.spans[slot].End == 0 {
		c.filled = append(c.filled, slot)
	}
	c.spans[slot] = r.Span
	return r.Holds(addr, size)
}

func (c *addressCache) regionAt(addr uint64) (region, bool) {
	for i := range min(c.found, len(c.recent)) {
		if c.recent[i].Holds(addr, 1) {
			return c.recent[i], true
		}
	}
	if addr >= stackWindow {
		return c.worker.stackAt(addr)
	}
	m, ok := c.worker.Pages.Lookup(Address(addr))
	if !ok {
		return region{}, false
	}
	start, end, ok := c.worker.extent(Address(addr))
	if !ok {
		return region{}, false
	}
	span := jit.Span{Start: uint64(max(start, m.Start)), End: uint64(min(end, m.End)), ToHost: uint64(m.Host) - uint64(m.Start)}
	r := region{span, m.Writable}
	c.recent[c.found%len(c.recent)] = r
	c.found++
	return r, true
}

// extent is Checker.Extent, except that the kernel's arguments are always within bounds.
func (l *launch) extent(addr Address) (start, end Address, ok bool) {
	switch {
	case l.Checker == nil:
		return 0, LDSAperture, true
	case l.isArgument(addr):
		return l.Kernarg, l.Kernarg + Address(l.kernel.kernargSize()), true
	}
	return l.Checker.Extent(addr)
}

func (l *launch) isArgument(addr Address) bool {
	return addr-l.Kernarg < Address(l.kernel.kernargSize())
}
