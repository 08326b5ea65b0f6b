package hsabind

// Handles, from hsa.h and hsa_ext_amd.h.
type (
	// Agent is hsa_agent_t.
	Agent uintptr
	// Pool is hsa_amd_memory_pool_t or hsa_region_t, which share their handles.
	Pool uintptr
	// Signal is hsa_signal_t: the address of a SignalBlock.
	Signal uintptr
	// Executable is hsa_executable_t.
	Executable uintptr
)

// Status is hsa_status_t.
type Status uint32

// Statuses, from hsa.h.
const (
	Success                Status = 0
	Error                  Status = 0x1000
	ErrorInvalidArgument   Status = 0x1001
	ErrorInvalidAllocation Status = 0x1003
	ErrorOutOfResources    Status = 0x1008
)

// Dim3 is hsa_dim3_t.
type Dim3 struct{ X, Y, Z uint32 }

// PitchedPointer is hsa_pitched_ptr_t.
type PitchedPointer struct {
	Base         Address
	Pitch, Slice uint64
}

// PointerType is hsa_amd_pointer_type_t.
type PointerType uint32

// PointerUnknown is HSA_EXT_POINTER_TYPE_UNKNOWN.
const PointerUnknown PointerType = 0

// PointerInfo is hsa_amd_pointer_info_t. Callers may pass only its first Size bytes.
type PointerInfo struct {
	Size        uint32
	Type        PointerType
	AgentBase   Address
	HostBase    Address
	SizeInBytes uint64
	UserData    Address
	Owner       Agent
	GlobalFlags uint32
}

// IPCHandle is hsa_amd_ipc_memory_t.
type IPCHandle [8]uint32

// The fields of an IPCHandle that place a buffer within a 2 MiB block, in ROCr 5.2 to 7.0.
const (
	IPCFragmentWord = 6
	IPCFragmentFlag = 1 << 31 // the low bits then count pages
)

// PoolFlagExecutable is HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG.
const PoolFlagExecutable = 4

// EventMemoryFault is HSA_AMD_GPU_MEMORY_FAULT_EVENT.
const EventMemoryFault = 0

// Bits of hsa_amd_memory_fault_reason_t.
const (
	FaultReadOnly  = 1 << 1
	FaultDRAMECC   = 1 << 4
	FaultImprecise = 1 << 5
	FaultSRAMECC   = 1 << 6
	FaultHang      = 1 << 31
)

// Event is hsa_amd_event_t, with its union as a memory fault.
type Event struct {
	Type    uint32
	Agent   Agent
	Address Address
	Reasons uint32
}

// SignalBlock is the start of amd_signal_t, from amd_hsa_signal.h.
type SignalBlock struct {
	Kind  int64
	Value int64
}

// QueueTypeCooperative is HSA_QUEUE_TYPE_COOPERATIVE.
const QueueTypeCooperative = 2

// Queue is the start of amd_queue_t, from amd_hsa_queue.h, which begins with hsa_queue_t.
type Queue struct {
	Type, Features uint32
	Base           Address
	Doorbell       Signal
	Size           uint32
	_              uint32
	ID             uint64
	_              [4]uint32
	WriteIndex     uint64
}

// PacketHeader is the first field of every AQL packet.
type PacketHeader uint16

// Parts of a header, from hsa.h.
const (
	PacketInvalid        PacketHeader = 1
	PacketKernelDispatch PacketHeader = 2
	PacketBarrierAnd     PacketHeader = 3
	PacketBarrierBit     PacketHeader = 1 << 8
	PacketSystemRelease  PacketHeader = 2 << 11

	packetTypeMask    PacketHeader = 0xff
	packetReleaseMask PacketHeader = 3 << 11
)

// Type returns the header's packet type.
func (h PacketHeader) Type() PacketHeader { return h & packetTypeMask }

// WithSystemRelease makes the packet's writes visible to the CPU when it completes.
func (h PacketHeader) WithSystemRelease() PacketHeader {
	return h&^packetReleaseMask | PacketSystemRelease
}

// Packet is hsa_kernel_dispatch_packet_t. Other packets share its size, Header and Completion.
type Packet struct {
	Header       PacketHeader
	Setup        uint16
	Workgroup    [3]uint16
	_            uint16
	Grid         [3]uint32
	PrivateSize  uint32
	GroupSize    uint32
	KernelObject Address
	Kernarg      Address
	Reserved     uint64
	Completion   Signal
}

// BarrierPacket is hsa_barrier_and_packet_t.
type BarrierPacket struct {
	Header       PacketHeader
	_            [6]byte
	Dependencies [5]Signal
	_            uint64
	Completion   Signal
}
