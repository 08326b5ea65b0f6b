package kfd

import (
	"strconv"
	"sync/atomic"
)

// This file follows hsa.h, hsa_ext_amd.h, amd_hsa_signal.h and amd_hsa_queue.h.

// PacketSize is the size of every AQL packet.
const PacketSize = 64

// PacketType is hsa_packet_type_t, the first byte of a packet.
type PacketType uint8

// The kinds of packet.
const (
	PacketVendorSpecific PacketType = iota
	PacketInvalid
	PacketKernelDispatch
	PacketBarrierAnd
	PacketAgentDispatch
	PacketBarrierOr
)

// The formats of a vendor-specific packet, which its third byte gives.
const (
	VendorPM4          = 1
	VendorBarrierValue = 2
)

// SignalHandle is hsa_signal_t: the address of a Signal, or zero for none.
type SignalHandle uint64

// Packet is what all packets have in common.
type Packet struct {
	Header           atomic.Uint32 // and the 16 bits after it, as producers publish both at once
	_                [52]byte
	CompletionSignal SignalHandle
}

// KernelDispatchPacket is hsa_kernel_dispatch_packet_t.
type KernelDispatchPacket struct {
	Header, Setup                                  uint16
	WorkgroupSizeX, WorkgroupSizeY, WorkgroupSizeZ uint16
	_                                              uint16
	GridSizeX, GridSizeY, GridSizeZ                uint32
	PrivateSegmentSize, GroupSegmentSize           uint32
	KernelObject, KernargAddress                   uint64
	_                                              uint64
	CompletionSignal                               SignalHandle
}

// BarrierPacket is hsa_barrier_and_packet_t and hsa_barrier_or_packet_t.
type BarrierPacket struct {
	Header           uint16
	_                [6]byte
	DepSignal        [5]SignalHandle
	_                uint64
	CompletionSignal SignalHandle
}

// Condition is hsa_signal_condition_t.
type Condition uint32

// The comparisons of a signal's value.
const (
	ConditionEQ Condition = iota
	ConditionNE
	ConditionLT
	ConditionGTE
)

// BarrierValuePacket is hsa_amd_barrier_value_packet_t.
type BarrierValuePacket struct {
	Header           uint32
	_                uint32
	Signal           SignalHandle
	Value, Mask      int64
	Cond             Condition
	_                [20]byte
	CompletionSignal SignalHandle
}

// PM4Packet has the command processor run a buffer of PM4 commands. No public header declares it.
type PM4Packet struct {
	Header               uint32
	_                    uint32
	BufferLow, BufferTop uint32
	Control              uint32 // the low 20 bits are the buffer's length in words
}

// Signal is amd_signal_t.
type Signal struct {
	Kind            int64
	Value           atomic.Int64
	EventMailboxPtr uint64
	EventID         EventID
	_               uint32
	StartTS, EndTS  uint64
	_               [16]byte
}

// Queue is the start of amd_queue_t.
type Queue struct {
	_                   [56]byte
	WriteDispatchID     uint64
	_                   [64]byte
	ReadDispatchID      uint64
	_                   [56]byte
	QueueInactiveSignal SignalHandle
}

// QueueError is what hardware stores in a queue's inactive signal when it stops the queue.
type QueueError int64

// The errors, as ROCr's queue handler decodes them.
const (
	ErrQueueDimensions    QueueError = 1 << 1
	ErrQueueGroupMemory   QueueError = 1 << 2
	ErrQueueCode          QueueError = 1 << 3
	ErrQueueFormat        QueueError = 1 << 5
	ErrQueueWorkgroupSize QueueError = 1 << 6
	ErrQueueAperture      QueueError = 1 << 29
	ErrQueueTrap          QueueError = 1 << 31
)

func (e QueueError) Error() string { return "queue error " + strconv.FormatInt(int64(e), 16) }
