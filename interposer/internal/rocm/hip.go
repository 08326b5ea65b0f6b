package rocm

import "github.com/hsasan/hsasan/hsabind"

// Stream is hipStream_t.
type Stream uintptr

// StreamLegacy is hipStreamLegacy, which is the null stream however the program was built.
const StreamLegacy Stream = 1

// DriverCopy3DSide is the source or the destination of a DriverCopy3D.
type DriverCopy3DSide struct {
	Position            hsabind.HIPExtent
	_                   uint64
	MemoryType          uint32 // its values differ between HIP 5 and 6
	Host, Device, Array hsabind.Address
	Pitch, Rows         uint64
}

// DriverCopy3D is HIP_MEMCPY3D, from driver_types.h, since HIP 6.
type DriverCopy3D struct {
	Source, Destination DriverCopy3DSide
	Extent              hsabind.HIPExtent
}

// PeerCopy3D is hipMemcpy3DPeerParms.
type PeerCopy3D struct {
	Source      hsabind.HIPCopy3DSide
	_           int32
	Destination hsabind.HIPCopy3DSide
	_           int32
	Extent      hsabind.HIPExtent
}

// OperandPointer is hipMemcpyOperandTypePointer.
const OperandPointer = 1

// BatchOperand is hipMemcpy3DOperand, with its union as a pointer's. A Pitch or Rows of 0 is the extent's.
type BatchOperand struct {
	Type        uint32
	Pointer     hsabind.Address
	Pitch, Rows uint64
	_           [2]int32
}

// BatchCopy3D is hipMemcpy3DBatchOp.
type BatchCopy3D struct {
	Source, Destination BatchOperand
	Extent              hsabind.HIPExtent
	_                   [2]uint32
}

// DriverFillNode is HIP 6's HIP_MEMSET_NODE_PARAMS. HIP 7 takes an hsabind.HIPFillNode in its place.
type DriverFillNode struct {
	Destination        hsabind.Address
	Pitch              uint64
	Value, ElementSize uint32
	Width, Rows        uint64
}

// Values of hipGraphNodeType.
const (
	NodeCopy       = 1
	NodeFill       = 2
	NodeAllocation = 10
)

// Node is hipGraphNodeParams, with its union as the parameters of one type of node.
type Node[Parameters any] struct {
	Type       uint32
	_          [3]int32
	Parameters Parameters
}

// CopyNode is hipMemcpyNodeParams.
type CopyNode struct {
	_    [4]int32
	Copy hsabind.HIPCopy3D
}

// Values of hipStreamBatchMemOpType.
const (
	WaitValue32  = 1
	WriteValue32 = 2
	WaitValue64  = 4
	WriteValue64 = 5
)

// MemoryOperation is hipStreamBatchMemOpParams.
type MemoryOperation struct {
	Type    uint32
	Address hsabind.Address
	_       [4]uint64
}

// AttributeRangeSize is HIP_POINTER_ATTRIBUTE_RANGE_SIZE.
const AttributeRangeSize = 12
