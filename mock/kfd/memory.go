package kfd

// This file follows the memory ioctls of linux/kfd_ioctl.h.

// AllocFlags is a set of KFD_IOC_ALLOC_MEM_FLAGS_*.
type AllocFlags uint32

// Where a buffer lives, and who may touch it.
const (
	AllocVRAM     AllocFlags = 1 << 0
	AllocGTT      AllocFlags = 1 << 1
	AllocUserptr  AllocFlags = 1 << 2
	AllocPublic   AllocFlags = 1 << 29
	AllocWritable AllocFlags = 1 << 31
)

// AllocMemoryOfGPUArgs is kfd_ioctl_alloc_memory_of_gpu_args.
type AllocMemoryOfGPUArgs struct {
	VAAddr     uint64
	Size       uint64
	Handle     Handle
	MmapOffset uint64 // on entry, the address of a user pointer's pages
	GPUID      GPUID
	Flags      AllocFlags
}

// FreeMemoryOfGPUArgs is kfd_ioctl_free_memory_of_gpu_args.
type FreeMemoryOfGPUArgs struct {
	Handle Handle
}

// MapMemoryArgs is the argument for mapping and for unmapping a buffer.
type MapMemoryArgs struct {
	Handle             Handle
	DeviceIDsArrayPtr  uintptr
	NDevices, NSuccess uint32
}

// GetAvailableMemoryArgs is kfd_ioctl_get_available_memory_args.
type GetAvailableMemoryArgs struct {
	Available uint64
	GPUID     GPUID
	_         uint32
}

// GetDmabufInfoArgs is kfd_ioctl_get_dmabuf_info_args.
type GetDmabufInfoArgs struct {
	Size         uint64
	MetadataPtr  uintptr
	MetadataSize uint32
	GPUID        GPUID
	Flags        AllocFlags
	DmabufFD     int32
}

// ImportDmabufArgs is kfd_ioctl_import_dmabuf_args.
type ImportDmabufArgs struct {
	VAAddr   uint64
	Handle   Handle
	GPUID    GPUID
	DmabufFD int32
}

// ExportDmabufArgs is kfd_ioctl_export_dmabuf_args.
type ExportDmabufArgs struct {
	Handle   Handle
	Flags    uint32
	DmabufFD int32
}

// IPCExportHandleArgs is kfd_ioctl_ipc_export_handle_args. The flags are the caller's own, kept for the importer.
type IPCExportHandleArgs struct {
	Handle      Handle
	ShareHandle [4]uint32
	GPUID       GPUID
	Flags       uint32
}

// IPCImportHandleArgs is kfd_ioctl_ipc_import_handle_args.
type IPCImportHandleArgs struct {
	Handle      Handle
	VAAddr      uint64
	MmapOffset  uint64
	ShareHandle [4]uint32
	GPUID       GPUID
	Flags       uint32
}

// The KFD_IOCTL_SVM_* operations, flags and locations.
const (
	SVMOpSetAttr = 0
	SVMOpGetAttr = 1

	SVMFlagHostAccess = 1 << 0
	SVMFlagCoherent   = 1 << 1

	SVMLocationUndefined = 0xffffffff
)

// SVMAttrType is one of KFD_IOCTL_SVM_ATTR_*.
type SVMAttrType uint32

// The attributes of shared virtual memory.
const (
	SVMAttrPreferredLoc SVMAttrType = iota
	SVMAttrPrefetchLoc
	SVMAttrAccess
	SVMAttrAccessInPlace
	SVMAttrNoAccess
	SVMAttrSetFlags
	SVMAttrClrFlags
	SVMAttrGranularity
)

// SVMAttribute is kfd_ioctl_svm_attribute.
type SVMAttribute struct {
	Type  SVMAttrType
	Value uint32
}

// SVMArgs is kfd_ioctl_svm_args. Nattr attributes follow it.
type SVMArgs struct {
	StartAddr, Size uint64
	Op, Nattr       uint32
}
