package kfd

// This file follows libdrm's amdgpu.h and amdgpu_drm.h.

// The AMDGPU_VA_OP_* operations.
const (
	VAOpMap   = 1
	VAOpUnmap = 2
)

// FamilyAI is AMDGPU_FAMILY_AI, to which every gfx9 GPU belongs.
const FamilyAI = 141

// GPUInfo is amdgpu_gpu_info.
type GPUInfo struct {
	_              [3]uint32
	FamilyID       uint32
	_              [14]uint32
	GPUCounterFreq uint32 // kHz
	_              [85]uint32
}

// BufferMetadata is amdgpu_bo_metadata, which belongs to the memory, and so reaches whoever imports it.
type BufferMetadata struct {
	Flags, TilingInfo uint64
	SizeMetadata      uint32
	UmdMetadata       [64]uint32
}

// BufferInfo is amdgpu_bo_info.
type BufferInfo struct {
	AllocSize, PhysAlignment uint64
	PreferredHeap            uint32
	AllocFlags               uint64
	Metadata                 BufferMetadata
}
