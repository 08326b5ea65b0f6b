package streams

import (
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/footprint"
	"github.com/hsasan/hsasan/interposer/internal/guard"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// described is an operation whose call says what it touches.
type described struct {
	*operation
	bytes *footprint.Footprint
	// onHost is what it reads and writes of the host's memory after its call has returned.
	onHost mem.Transfer
}

// Transfer comes before a call that puts copies, fills, or waits for and writes of values on a stream.
// Homes are the devices whose memory its copies use. HIP hands a copy for another device to the null stream of that.
func (k *Check) Transfer(c call.Call, id order.Stream, homes []int32, transfers ...observe.Transfer) *Submission {
	by, blocking := c.Stack(), false
	for i := range transfers {
		t := &transfers[i]
		// HIP documents that it waits for a copy from or to memory that is not pinned. One with no known side, such as an array's, may be that.
		blocking = blocking || t.Blocking || !t.OfValue && (k.isPageable(t.To) || k.isPageable(t.From) || t.Transfer == mem.Transfer{})
	}
	k.lock()
	defer k.unlock()
	s, on := k.begin(c), k.streamFor(id)
	var carriers []*stream
	for _, home := range homes {
		if home != on.place.device {
			carrier := k.hip.find(order.Stream{Device: home})
			on.advance(carrier.next())
			carriers = append(carriers, carrier)
		}
	}
	for i := range transfers {
		t := k.footprintOf(&transfers[i])
		t.operation = k.enqueue(on, &operation{what: transfer, function: c.ID(), by: by})
		k.expectTransfer(s, t, blocking)
	}
	for _, carrier := range carriers {
		carrier.advance(on.tail)
	}
	if blocking {
		tail := on.tail
		s.then = func() { k.graph.Finished(tail) }
	}
	return s
}

func (k *Check) footprintOf(t *observe.Transfer) described {
	f, reads, writes := &footprint.Footprint{}, footprint.Read, footprint.Write
	if t.OfValue {
		reads, writes = footprint.Poll, footprint.Flag
	}
	to, from := k.onDevice(t.To), k.onDevice(t.From)
	if symbol := mem.Line(t.Symbol.Start, t.Symbol.Size()); !symbol.Empty() && from.Empty() {
		from = symbol
	} else if !symbol.Empty() {
		to = symbol
	}
	if to != from {
		f.SetBox(reads, from)
		f.SetBox(writes, to)
	}
	return described{bytes: f, onHost: t.Transfer}
}

// expectTransfer needs the lock. The footprint counts only once the runtime has accepted the call, but a host function
// or another thread may use the memory before that call has returned.
func (k *Check) expectTransfer(s *Submission, t described, blocking bool) {
	k.graph.Running(&t.Op)
	if !blocking && len(t.bytes.Bytes[footprint.Poll]) == 0 {
		k.claim(t.operation, t.onHost.From.Hull(), guard.Writes)
		k.claim(t.operation, t.onHost.To.Hull(), guard.All)
	}
	s.transfers = append(s.transfers, t)
}

func (k *Check) finishTransfer(t described, accepted bool) {
	if !accepted {
		k.graph.Describe(&t.Op, nil)
		return
	}
	k.describe(t.operation, t.bytes)
}

// Allocate follows a stream-ordered allocation.
func (k *Check) Allocate(c call.Call, id order.Stream, buffer mem.Span) {
	by := c.Stack()
	k.lock()
	defer k.unlock()
	k.graph.Renew(buffer)
	k.describe(k.enqueue(k.streamFor(id), &operation{what: allocation, function: c.ID(), by: by}), footprint.Of(footprint.Life, buffer))
}

// Free comes before a stream-ordered free.
func (k *Check) Free(c call.Call, id order.Stream, buffer mem.Span) *Submission {
	by := c.Stack()
	k.lock()
	defer k.unlock()
	s, op := k.begin(c), k.enqueue(k.streamFor(id), &operation{what: free, function: c.ID(), by: by})
	k.expectTransfer(s, described{operation: op, bytes: footprint.Of(footprint.Life, buffer)}, true)
	k.hip.frees[buffer.Start] = op
	return s
}

// FreePrecedesKernel reports whether the calls put the last stream-ordered free of a buffer before a kernel, if that is known.
func (k *Check) FreePrecedesKernel(buffer mem.Address, d *work.Dispatch) (precedes, known bool) {
	k.lock()
	defer k.unlock()
	free, user := k.hip.frees[buffer], k.dispatches[d]
	known = free != nil && user != nil && free.on.kind != onUnknownStream
	return known && user.Past().Has(&free.Op), known
}

// FreePrecedesStream is FreePrecedesKernel for what a stream is given next.
func (k *Check) FreePrecedesStream(buffer mem.Address, id order.Stream) (precedes, known bool) {
	k.lock()
	defer k.unlock()
	free, s := k.hip.frees[buffer], k.hip.find(id)
	known = free != nil && s != nil && free.on.kind != onUnknownStream
	return known && (k.graph.IsDone(&free.Op) || s.next().Has(&free.Op)), known
}
