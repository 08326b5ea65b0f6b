package mock

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/kfd"
)

// ROCr reaches the driver through libdrm for virtual memory management and for some IPC.

// Name returns the GPUs' marketing name.
func (d *Device) Name() string { return "hsasan mock " + string(d.config.Arch) }

// GPUInfo returns what libdrm knows of every GPU.
func (d *Device) GPUInfo() kfd.GPUInfo {
	const realTimeKHz = 100_000                                                          // the rate of s_memrealtime
	families := map[target.Generation]uint32{9: kfd.FamilyAI, 10: 143, 11: 145, 12: 152} // AMDGPU_FAMILY_*
	return kfd.GPUInfo{FamilyID: families[d.target.Generation], GPUCounterFreq: realTimeKHz}
}

// ImportBuffer makes a buffer without an address from a dma-buf, for the GPU with this index.
func (d *Device) ImportBuffer(index, fd int) (handle kfd.Handle, size uint64, errno unix.Errno) {
	defer d.recoverFatally()
	d.calls.Add(1)
	block, label, err := d.arena.ImportFile(fd)
	if err != nil {
		return 0, 0, errnoOf(err)
	}
	handle, err = d.adopt(block, label, firstGPUID+kfd.GPUID(index), 0)
	return handle, block.Size(), errnoOf(err)
}

// withMetadata calls do with an imported buffer and its metadata.
func (d *Device) withMetadata(handle kfd.Handle, do func(*buffer, *kfd.BufferMetadata)) unix.Errno {
	defer d.recoverFatally()
	d.calls.Add(1)
	return errnoOf(d.withBuffer(handle, func(b *buffer) error {
		if b.block == nil {
			return unix.EINVAL
		}
		notes := d.arena.Notes(b.block)
		if len(notes) < int(unsafe.Sizeof(kfd.BufferMetadata{})) {
			return unix.EINVAL
		}
		do(b, (*kfd.BufferMetadata)(unsafe.Pointer(&notes[0])))
		return nil
	}))
}

// SetMetadata sets an imported buffer's metadata. ROCr keeps a token there, by which importers know the buffer.
func (d *Device) SetMetadata(handle kfd.Handle, metadata *kfd.BufferMetadata) unix.Errno {
	if uintptr(metadata.SizeMetadata) > unsafe.Sizeof(metadata.UmdMetadata) {
		return unix.EINVAL
	}
	return d.withMetadata(handle, func(_ *buffer, kept *kfd.BufferMetadata) { *kept = *metadata })
}

// DescribeBuffer fills in what libdrm knows of an imported buffer.
func (d *Device) DescribeBuffer(handle kfd.Handle, info *kfd.BufferInfo) unix.Errno {
	const systemHeap, deviceHeap = 2, 4 // AMDGPU_GEM_DOMAIN_GTT and _VRAM
	return d.withMetadata(handle, func(b *buffer, kept *kfd.BufferMetadata) {
		*info = kfd.BufferInfo{AllocSize: b.size, PhysAlignment: kfd.PageSize, PreferredHeap: systemHeap, Metadata: *kept}
		if b.flags&kfd.AllocVRAM != 0 {
			info.PreferredHeap = deviceHeap
		}
	})
}

// MapForCPU maps all of a buffer until it is freed.
func (d *Device) MapForCPU(handle kfd.Handle) (addr uintptr, errno unix.Errno) {
	defer d.recoverFatally()
	d.calls.Add(1)
	errno = errnoOf(d.withBuffer(handle, func(b *buffer) (err error) {
		if b.cpuView == 0 {
			b.cpuView, err = d.mapForCPU(b, 0, 0, b.size, unix.PROT_READ|unix.PROT_WRITE)
		}
		addr = b.cpuView
		return err
	}))
	return addr, errno
}

// ChangeMapping maps part of a buffer at addr on its GPU, or removes the mapping that starts there.
// The pages are always writable, as libdrm ignores the permissions that its caller asks for.
func (d *Device) ChangeMapping(handle kfd.Handle, operation uint32, addr, offset, size uint64) unix.Errno {
	defer d.recoverFatally()
	d.calls.Add(1)
	start, size := compute.Address(addr), roundToPages(size)
	return errnoOf(d.withBuffer(handle, func(b *buffer) error {
		switch {
		case operation == kfd.VAOpMap && validRange(addr, size) && validRange(offset, size) && offset+size <= b.size:
			b.addMapping(mapping{b.gpu, start, start + compute.Address(size)}, offset, true)
		case operation != kfd.VAOpUnmap:
			return unix.EINVAL
		case !d.unmapIf(b, func(m mapping) bool { return m.start == start }):
			return unix.ENOENT
		}
		return nil
	}))
}
