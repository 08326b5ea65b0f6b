// Package kfd declares the binary interfaces between ROCr and an AMD GPU: the amdkfd ioctls,
// a little of libdrm, and the packets and structures that the hardware reads. It has no behaviour.
//
// This file follows linux/kfd_ioctl.h.
package kfd

// The version of the ioctl interface. ROCr offers virtual memory management from 1.15,
// and contiguous allocation from 1.16.
const (
	MajorVersion = 1
	MinorVersion = 16
)

// PageSize is the size of a GPU page, and of the host's.
const PageSize = 4096

// Request is an ioctl's number. Direction and size are left out, as structures grow between releases.
type Request uint8

// The AMDKFD_IOC_* requests. The two for IPC exist only in AMD's out-of-tree driver.
const (
	GetVersion             Request = 0x01
	CreateQueue            Request = 0x02
	DestroyQueue           Request = 0x03
	SetMemoryPolicy        Request = 0x04
	GetClockCounters       Request = 0x05
	UpdateQueue            Request = 0x07
	CreateEvent            Request = 0x08
	DestroyEvent           Request = 0x09
	SetEvent               Request = 0x0a
	ResetEvent             Request = 0x0b
	WaitEvents             Request = 0x0c
	SetScratchBackingVA    Request = 0x11
	GetTileConfig          Request = 0x12
	SetTrapHandler         Request = 0x13
	GetProcessAperturesNew Request = 0x14
	AcquireVM              Request = 0x15
	AllocMemoryOfGPU       Request = 0x16
	FreeMemoryOfGPU        Request = 0x17
	MapMemoryToGPU         Request = 0x18
	UnmapMemoryFromGPU     Request = 0x19
	SetCUMask              Request = 0x1a
	GetDmabufInfo          Request = 0x1c
	ImportDmabuf           Request = 0x1d
	AllocQueueGWS          Request = 0x1e
	SVM                    Request = 0x20
	SetXNACKMode           Request = 0x21
	AvailableMemory        Request = 0x23
	ExportDmabuf           Request = 0x24
	RuntimeEnable          Request = 0x25
	IPCImportHandle        Request = 0x80
	IPCExportHandle        Request = 0x81
)

// The names of the driver's objects.
type (
	// GPUID names a GPU. Zero stands for the CPU.
	GPUID uint32
	// Handle names a buffer.
	Handle uint64
	// QueueID names a queue.
	QueueID uint32
	// EventID names an event.
	EventID uint32
)

// GetVersionArgs is kfd_ioctl_get_version_args.
type GetVersionArgs struct {
	MajorVersion, MinorVersion uint32
}

// GetClockCountersArgs is kfd_ioctl_get_clock_counters_args.
type GetClockCountersArgs struct {
	GPUClockCounter    uint64
	CPUClockCounter    uint64
	SystemClockCounter uint64
	SystemClockFreq    uint64
	GPUID              GPUID
	_                  uint32
}

// ProcessDeviceApertures is kfd_process_device_apertures.
type ProcessDeviceApertures struct {
	LDSBase, LDSLimit         uint64
	ScratchBase, ScratchLimit uint64
	GPUVMBase, GPUVMLimit     uint64
	GPUID                     GPUID
	_                         uint32
}

// GetProcessAperturesNewArgs is kfd_ioctl_get_process_apertures_new_args.
type GetProcessAperturesNewArgs struct {
	KFDProcessDeviceAperturesPtr uintptr
	NumOfNodes                   uint32
	_                            uint32
}

// GetTileConfigArgs is kfd_ioctl_get_tile_config_args.
type GetTileConfigArgs struct {
	TileConfigPtr, MacroTileConfigPtr   uintptr
	NumTileConfigs, NumMacroTileConfigs uint32
	GPUID                               GPUID
	GBAddrConfig, NumBanks, NumRanks    uint32
}

// SetXNACKModeArgs is kfd_ioctl_set_xnack_mode_args. A negative value asks for the current mode.
type SetXNACKModeArgs struct {
	XNACKEnabled int32
}

// QueueType is one of KFD_IOC_QUEUE_TYPE_*.
type QueueType uint32

// The kinds of queue.
const (
	QueueTypeCompute QueueType = iota // raw PM4
	QueueTypeSDMA
	QueueTypeComputeAQL
	QueueTypeSDMAXGMI
	QueueTypeSDMAByEngID
)

// A process has at most MaxQueues queues, each with a doorbell of DoorbellSize bytes.
const (
	MaxQueues    = 1024
	DoorbellSize = 8
)

// CreateQueueArgs is the start of kfd_ioctl_create_queue_args.
type CreateQueueArgs struct {
	RingBaseAddress     uint64
	WritePointerAddress uint64
	ReadPointerAddress  uint64
	DoorbellOffset      uint64
	RingSize            uint32
	GPUID               GPUID
	QueueType           QueueType
	QueuePercentage     uint32
	QueuePriority       uint32
	QueueID             QueueID

	_                     [2]uint64
	CtxSaveRestoreAddress uint64
}

// ContextSaveAreaHeader is kfd_context_save_area_header, in which ROCr says how to tell it of a queue's exceptions.
type ContextSaveAreaHeader struct {
	_              [6]uint32
	ErrPayloadAddr uint64
	ErrEventID     EventID
	_              uint32
}

// RuntimeEnableArgs is kfd_ioctl_runtime_enable_args.
type RuntimeEnableArgs struct {
	_                          uint64
	ModeMask, CapabilitiesMask uint32
}

// DestroyQueueArgs is kfd_ioctl_destroy_queue_args.
type DestroyQueueArgs struct {
	QueueID QueueID
	_       uint32
}

// UpdateQueueArgs is kfd_ioctl_update_queue_args. A percentage of zero suspends the queue.
type UpdateQueueArgs struct {
	RingBaseAddress uint64
	QueueID         QueueID
	RingSize        uint32
	QueuePercentage uint32
	QueuePriority   uint32
}

// AllocQueueGWSArgs is kfd_ioctl_alloc_queue_gws_args.
type AllocQueueGWSArgs struct {
	QueueID          QueueID
	NumGWS, FirstGWS uint32
	_                uint32
}
