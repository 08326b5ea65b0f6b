package rocm

import (
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
)

// PacketBarrierOr is HSA_PACKET_TYPE_BARRIER_OR.
const PacketBarrierOr hsabind.PacketHeader = 5

// Dependencies lists the signals that a packet waits for, of which some may be 0.
func Dependencies(p *hsabind.Packet) []hsabind.Signal {
	barrier := (*hsabind.BarrierPacket)(unsafe.Pointer(p))
	switch kind := p.Header.Type(); {
	case kind == hsabind.PacketBarrierAnd, kind == PacketBarrierOr:
		return barrier.Dependencies[:]
	case kind == PacketVendor && AsVendor(p).Format == FormatBarrierValue:
		return barrier.Dependencies[:1]
	case kind == PacketVendor && AsVendor(p).Format == FormatKernelDispatch:
		return []hsabind.Signal{AsVendor(p).Dependency}
	}
	return nil
}
