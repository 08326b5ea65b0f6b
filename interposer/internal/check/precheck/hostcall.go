package precheck

import (
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// hostcallPrintf is the service of printf, and of a failed assert's message.
const hostcallPrintf = 2

// answerHostcalls stands in for the host, in the view's own copy of the hostcall buffer. It takes what printf
// sends and prints nothing, so that the kernel goes on. A wave needs no reply to that but the end of its wait.
func (t *trial) answerHostcalls() {
	if !t.answerPrintf() {
		t.giveUp(errCallsHost)
	}
}

// mailbox is where a wave writes to wake the host, or 0. The driver maps it without the runtime's knowing.
func (t *trial) mailbox() (address mem.Address) {
	const inSignal = 16 // event_mailbox_ptr, in amd_signal_t
	for _, offset := range t.dispatch.Kernel.Layout.Hostcall {
		hsabind.Try(func() {
			buffer := hsabind.At[hsabind.HostcallBuffer](*hsabind.At[mem.Address](t.held.Packet.Kernarg + offset))
			address = *hsabind.At[mem.Address](mem.Address(buffer.Doorbell) + inSignal)
		})
	}
	return address
}

func (t *trial) answerPrintf() bool {
	offsets := t.dispatch.Kernel.Layout.Hostcall
	if len(offsets) == 0 {
		return false
	}
	argument := object[mem.Address](&t.view, t.held.Packet.Kernarg+offsets[0])
	if argument == nil {
		return false
	}
	buffer := object[hsabind.HostcallBuffer](&t.view, *argument)
	if buffer == nil {
		return false
	}
	for ticket := buffer.Ready.Swap(0); ticket != 0; {
		offset := uintptr(ticket&buffer.IndexMask) * unsafe.Sizeof(hsabind.HostcallHeader{})
		header := object[hsabind.HostcallHeader](&t.view, buffer.Headers+mem.Address(offset))
		if header == nil || header.Service != hostcallPrintf || header.Control.Load()&hsabind.HostcallReady == 0 {
			return false
		}
		ticket = header.Next
		header.Control.And(^uint32(hsabind.HostcallReady))
	}
	return true
}
