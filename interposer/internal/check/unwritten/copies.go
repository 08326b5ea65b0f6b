package unwritten

import (
	"iter"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/internal/detect/uninit"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/stack"
)

// isProgramsCopy leaves out the copies that HIP makes of the program's, which may go through its staging buffers.
func (k *Check) isProgramsCopy(c call.Call, t *observe.Transfer) bool {
	return k.core.FollowsKernels() && !t.To.Empty() && !c.Nested() && c.Owner() != stack.HIP
}

// Transferring implements observe.Transfers. A graph's copies are not seen when they run, which the pattern allows for.
func (k *Check) Transferring(c call.Call, t observe.Transfer) {
	if !k.isProgramsCopy(c, &t) || k.core.HIP.Capturing(t.Stream) {
		return
	}
	hsabind.Try(func() { // without a large BAR it faults, and these pages then count as written
		for row := range t.From.Rows() {
			k.memory.Expose(rangeOf(row), cpuView{})
		}
		for row := range t.To.Rows() {
			k.memory.Expose(rangeOf(mem.Between(row.Start, mem.RoundUp(row.Start, mem.PageSize))), cpuView{})
			k.memory.Expose(rangeOf(mem.Between(mem.PageOf(row.End), row.End)), cpuView{})
		}
	})
	k.memory.Copy(k.now(), rowsOf(t.Transfer))
}

// cpuView reaches a page of device memory at its own address.
type cpuView struct{}

func (cpuView) Global(page uninit.Address) []byte {
	return hsabind.SliceAt[byte](mem.Address(page), mem.PageSize)
}

// rowsOf pairs the rows of the two sides, of which one may be contiguous where the other is not.
func rowsOf(t mem.Transfer) iter.Seq[uninit.Row] {
	return func(yield func(uninit.Row) bool) {
		sources, stop := iter.Pull(t.From.Rows())
		defer stop()
		var from mem.Span
		for to := range t.To.Rows() {
			for to.Size() > 0 {
				if from.Size() == 0 {
					if from, _ = sources(); from.Size() == 0 {
						from = mem.SpanOf(0, to.Size())
					}
				}
				size := min(to.Size(), from.Size())
				if !yield(uninit.Row{To: uninit.Address(to.Start), From: uninit.Address(from.Start), Size: size}) {
					return
				}
				to.Start, from.Start = to.Start+mem.Address(size), from.Start+mem.Address(size)
			}
		}
	}
}

// Transferred implements observe.Transfers. It reports a download that holds nothing but unwritten LDS or scratch.
func (k *Check) Transferred(c call.Call, t observe.Transfer, accepted bool) {
	to, from := t.To.Hull(), t.From.Hull()
	if !accepted || !t.Blocking || t.From.Empty() || to.Size() != from.Size() || !k.isProgramsCopy(c, &t) {
		return
	}
	source := k.memory.Escaped(rangeOf(from))
	if target, ok := k.core.Heap.At(to.Start); source == nil || ok && target.Place != mem.Host {
		return
	}
	arrived := false
	hsabind.Try(func() {
		arrived = k.pattern.Fills(hsabind.SliceAt[byte](to.Start, int(to.Size())), uninit.Address(from.Start))
	})
	if arrived {
		k.reportDownload(c, from, source)
	}
}
