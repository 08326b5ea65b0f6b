package mock

import (
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/kfd"
)

// aql processes a compute queue. Packets run one after another, which satisfies every barrier bit and fence.
type aql struct {
	*queue
	interrupt func(event uint32)
}

func newAQL(q *queue) aql { return aql{q, q.device.interrupt} }

// next returns the packet at the read pointer, and its offset in the ring.
func (q aql) next() (*kfd.Packet, uint64) {
	offset := q.read.Load() * kfd.PacketSize & uint64(len(q.ring)-1)
	return (*kfd.Packet)(unsafe.Pointer(&q.ring[offset])), offset
}

func kindOf(p *kfd.Packet) (kind kfd.PacketType, vendorFormat uint8) {
	header := p.Header.Load()
	return kfd.PacketType(header), uint8(header >> 16)
}

func as[T any](p *kfd.Packet) *T { return (*T)(unsafe.Pointer(p)) }

func (q aql) ready() (bool, error) {
	packet, _ := q.next()
	switch kind, format := kindOf(packet); {
	case kind == kfd.PacketBarrierAnd || kind == kfd.PacketBarrierOr:
		return q.barrierOpen(as[kfd.BarrierPacket](packet), kind == kfd.PacketBarrierOr)
	case kind == kfd.PacketVendorSpecific && format == kfd.VendorBarrierValue:
		return q.valueReached(as[kfd.BarrierValuePacket](packet))
	default:
		return kind != kfd.PacketInvalid, nil
	}
}

func (q aql) barrierOpen(barrier *kfd.BarrierPacket, oneSuffices bool) (bool, error) {
	open := true
	for _, handle := range barrier.DepSignal {
		if handle == 0 {
			continue
		}
		signal, err := q.gpu.signal(handle)
		if err != nil {
			return false, err
		}
		if signal.Value.Load() != 0 {
			open = false
		} else if oneSuffices {
			return true, nil
		}
	}
	return open, nil
}

func (q aql) valueReached(barrier *kfd.BarrierValuePacket) (bool, error) {
	if barrier.Signal == 0 {
		return true, nil
	}
	signal, err := q.gpu.signal(barrier.Signal)
	if err != nil {
		return false, err
	}
	switch value := signal.Value.Load() & barrier.Mask; barrier.Cond {
	case kfd.ConditionEQ:
		return value == barrier.Value, nil
	case kfd.ConditionNE:
		return value != barrier.Value, nil
	case kfd.ConditionLT:
		return value < barrier.Value, nil
	case kfd.ConditionGTE:
		return value >= barrier.Value, nil
	default:
		return false, kfd.ErrQueueFormat
	}
}

func (q aql) execute() error {
	packet, offset := q.next()
	start := q.device.clock.now()
	var err error
	switch kind, format := kindOf(packet); {
	case kind == kfd.PacketKernelDispatch:
		q.dispatch(as[kfd.KernelDispatchPacket](packet), q.ringAddress+compute.Address(offset))
	case kind == kfd.PacketBarrierAnd, kind == kfd.PacketBarrierOr:
	case kind != kfd.PacketVendorSpecific:
		err = kfd.ErrQueueFormat
	case format == kfd.VendorPM4:
		err = q.runPM4(as[kfd.PM4Packet](packet))
	case format != kfd.VendorBarrierValue:
		err = fmt.Errorf("unsupported vendor-specific AQL packet of format %d", format)
	}
	if err != nil || q.stopped.Load() {
		return err
	}
	q.gpu.cache.release(packet.Header.Load())
	return q.retire(packet, start)
}

// retire frees the packet's slot, and then completes its signal.
func (q aql) retire(packet *kfd.Packet, start uint64) error {
	handle := packet.CompletionSignal
	packet.Header.Store(uint32(kfd.PacketInvalid))
	q.read.Add(1)
	if handle == 0 {
		return nil
	}
	signal, err := q.gpu.signal(handle)
	if err != nil {
		return err
	}
	signal.StartTS, signal.EndTS = start, q.device.clock.now()
	q.device.updateSignal(signal, func() { signal.Value.Add(-1) })
	q.device.wake(handle)
	return nil
}

// runPM4 knows only the commands with which ROCr flushes caches after it loads code.
func (q aql) runPM4(packet *kfd.PM4Packet) error {
	const nop, acquireMemory = 0x10, 0x58
	addr := compute.Address(packet.BufferTop&0xffff)<<32 | compute.Address(packet.BufferLow&^3)
	commands, err := q.gpu.bytes(addr, 4*uint64(packet.Control&0xfffff), false)
	for err == nil && len(commands) > 0 {
		header := binary.LittleEndian.Uint32(commands)
		switch opcode := uint8(header >> 8); opcode {
		case nop:
		case acquireMemory:
			q.device.engine.InvalidateCode()
		default:
			err = fmt.Errorf("unsupported PM4 command %#x: the mock has no performance counters or tracing", opcode)
		}
		commands = commands[min(len(commands), 4*(2+int(header>>16&0x3fff))):]
	}
	return err
}
