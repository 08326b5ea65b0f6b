package hsabind

// HIPError is hipError_t, from hip_runtime_api.h.
type HIPError uint32

// HIP's results.
const (
	HIPSuccess           HIPError = 0
	HIPErrorInvalidValue HIPError = 1
)

// HIPPitchedPointer is hipPitchedPtr, from driver_types.h.
type HIPPitchedPointer struct {
	Pointer            Address
	Pitch, Width, Rows uint64
}

// HIPExtent is hipExtent or hipPos. For linear memory X is in bytes.
type HIPExtent struct{ X, Y, Z uint64 }

// HIPCopy3DSide is the source or the destination of a HIPCopy3D.
type HIPCopy3DSide struct {
	Array    Address
	Position HIPExtent
	Linear   HIPPitchedPointer
}

// HIPCopy3D is hipMemcpy3DParms.
type HIPCopy3D struct {
	Source, Destination HIPCopy3DSide
	Extent              HIPExtent
	Kind                uint32
}

// HIPCopy2DSide is the source or the destination of a HIPCopy2D.
type HIPCopy2DSide struct {
	X, Y         uint64
	MemoryType   uint32 // its values differ between HIP 5 and 6
	Host, Device Address
	Array        Address
	Pitch        uint64
}

// HIPCopy2D is hip_Memcpy2D.
type HIPCopy2D struct {
	Source, Destination HIPCopy2DSide
	Width, Rows         uint64
}

// HIPFillNode is hipMemsetParams. Width counts elements.
type HIPFillNode struct {
	Destination Address
	ElementSize uint32
	Rows, Pitch uint64
	Value       uint32
	Width       uint64
}

// HIPAllocationNode is hipMemAllocNodeParams.
type HIPAllocationNode struct {
	PoolProperties [88]byte
	Access         Address
	AccessCount    uint64
	Size           uint64
	Pointer        Address
}

// HIPStreamPerThread is hipStreamPerThread.
const HIPStreamPerThread = 2
