package runtimes

import (
	"unsafe"

	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// MayShare is false only if the driver says that a GPU has no access to a page of shared virtual memory.
func (rt *Loaded) MayShare(page mem.Address, gpu mem.Place) bool {
	const noAccess, accessQuery = 0x202, 0x203 // of hsa_amd_svm_attribute_t
	pair := [2]uint64{accessQuery, uint64(rt.GPUs[gpu])}
	return !rt.try("hsa_amd_svm_attributes_get", uintptr(page), mem.PageSize, uintptr(unsafe.Pointer(&pair)), 1) || pair[0] != noAccess
}
