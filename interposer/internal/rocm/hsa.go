// Package rocm declares the parts of the HSA and HIP ABIs that only the interposer uses. Package hsabind has the rest.
package rocm

import (
	"slices"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
)

// Packet types and the formats of vendor packets, from hsa.h, hsa_ext_amd.h and hsa_api_trace.h.
const (
	PacketVendor hsabind.PacketHeader = 0

	FormatPM4             = 1
	FormatBarrierValue    = 2
	FormatKernelDispatch  = 3
	FormatInterceptMarker = 0xfe
)

// VendorDispatch is hsa_amd_ext_kernel_dispatch_packet_t. Every vendor packet has its Header and Format.
type VendorDispatch struct {
	Header                 hsabind.PacketHeader
	Format, Setup          uint8
	Workgroup              [3]uint16
	_                      uint16
	ClustersX              uint32
	ClustersY, ClustersZ   uint16
	ClusterSize            [3]uint8 // in workgroups
	_                      uint8
	PrivateSize, GroupSize uint32
	KernelObject, Kernarg  hsabind.Address
	Dependency, Completion hsabind.Signal
}

// AsVendor views a packet as a vendor's.
func AsVendor(p *hsabind.Packet) *VendorDispatch { return (*VendorDispatch)(unsafe.Pointer(p)) }

// IsDispatch reports whether a packet launches a kernel. Both forms have the kernel, its arguments,
// the workgroup's size and the completion signal where hsabind.Packet does.
func IsDispatch(p *hsabind.Packet) bool {
	return p.Header.Type() == hsabind.PacketKernelDispatch || p.Header.Type() == PacketVendor && AsVendor(p).Format == FormatKernelDispatch
}

// IsUnknownVendor reports whether a packet is a vendor's of a format that, for all we know, launches kernels.
func IsUnknownVendor(p *hsabind.Packet) bool {
	known := []uint8{FormatPM4, FormatBarrierValue, FormatKernelDispatch, FormatInterceptMarker}
	return p.Header.Type() == PacketVendor && !slices.Contains(known, AsVendor(p).Format)
}

// Grid is the size of a dispatch in work-items.
func Grid(packet *hsabind.Packet) [3]uint32 {
	if packet.Header.Type() != PacketVendor {
		return packet.Grid
	}
	p := AsVendor(packet)
	grid := [3]uint32{p.ClustersX, uint32(p.ClustersY), uint32(p.ClustersZ)}
	for i := range grid {
		grid[i] *= uint32(p.ClusterSize[i]) * uint32(p.Workgroup[i])
	}
	return grid
}

// Values of a QueueDescriptor's fields.
const (
	QueueDescriptorVersion = 1
	QueueEngineCompute     = 0
	QueuePriorityNormal    = 1
)

// QueueDescriptor is hsa_amd_queue_create_desc_t, with its union as a compute queue's.
type QueueDescriptor struct {
	Version, Flags  uint16
	Engine          uint8
	Bytes, Priority uint32
	Callback        hsabind.Func
	CallbackData    uintptr
	Queue           hsabind.Address

	CUMask                        hsabind.Address
	Type, PrivateSize, CUMaskBits uint32
	_                             [36]byte
}

// Packets is the length of the queue.
func (d *QueueDescriptor) Packets() uint32 { return d.Bytes / uint32(unsafe.Sizeof(hsabind.Packet{})) }

// Values of a CopyOperation's fields.
const (
	CopyOperationVersion = 1

	CopyLinear    = 0
	CopyBroadcast = 1
	CopySwap      = 2
)

// CopyOperation is hsa_amd_memory_copy_op_t. With Entries, Destination points to a list,
// and so do Source and Size unless it is a broadcast.
type CopyOperation struct {
	Version, Type, Entries uint16
	Completion             hsabind.Signal
	Source                 hsabind.Address
	_                      [2]hsabind.Agent
	Destination            hsabind.Address
	Size, DestinationSize  uint64 // the second is a swap's
	WaitFunction           uint16
	_                      [7]uint64
}
