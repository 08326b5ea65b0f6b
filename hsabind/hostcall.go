package hsabind

import "sync/atomic"

// Hostcall is how a kernel asks the host for a service. A wave takes a packet from a buffer's free
// stack, fills it, pushes it on the ready stack, rings the doorbell and waits for the ready flag to drop.

// HostcallSanitizer is the service of __ockl_sanitizer_report.
const HostcallSanitizer = 4

// HostcallReady is the flag of HostcallHeader.Control that the wave waits on.
const HostcallReady = 1

// HostcallTicket names a packet: its index, under a tag that changes at each use. It is never 0.
type HostcallTicket = uint64

// HostcallHeader is the part of a packet that the whole wave shares.
type HostcallHeader struct {
	Next    HostcallTicket
	Lanes   uint64
	Service uint32
	Control atomic.Uint32
}

// HostcallPayload is eight words for each lane.
type HostcallPayload [64][8]uint64

// HostcallBuffer is what a kernel's hidden_hostcall_buffer argument points at.
type HostcallBuffer struct {
	Headers, Payloads Address
	Doorbell          Signal
	Free, Ready       atomic.Uint64
	IndexMask         uint64
}

// Packet returns the two parts of a packet.
func (b *HostcallBuffer) Packet(ticket HostcallTicket) (*HostcallHeader, *HostcallPayload) {
	count, i := int(b.IndexMask+1), ticket&b.IndexMask
	return &SliceAt[HostcallHeader](b.Headers, count)[i], &SliceAt[HostcallPayload](b.Payloads, count)[i]
}

// Push puts a packet on one of the buffer's stacks.
func (b *HostcallBuffer) Push(stack *atomic.Uint64, ticket HostcallTicket) {
	header, _ := b.Packet(ticket)
	for header.Next = stack.Load(); !stack.CompareAndSwap(header.Next, ticket); {
		header.Next = stack.Load()
	}
}

// Take pops a free packet, or returns 0.
func (b *HostcallBuffer) Take() HostcallTicket {
	for {
		ticket := b.Free.Load()
		if ticket == 0 {
			return 0
		}
		if header, _ := b.Packet(ticket); b.Free.CompareAndSwap(ticket, header.Next) {
			return ticket
		}
	}
}

// Release frees a packet under its next tag.
func (b *HostcallBuffer) Release(ticket HostcallTicket) {
	if ticket += b.IndexMask + 1; ticket == 0 {
		ticket = b.IndexMask + 1
	}
	b.Push(&b.Free, ticket)
}
