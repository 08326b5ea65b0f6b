package mock

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/arena"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/kfd"
)

const (
	addressLimit = 1 << 47
	// A buffer's offset in a render node is its handle, shifted by this.
	mmapShift = 40
)

// buffer is a buffer object: memory, and the places where GPUs see it.
type buffer struct {
	block    *arena.Block // nil for the program's own pages
	host     uintptr
	size     uint64
	address  compute.Address // zero if it is only a handle for later mappings
	flags    kfd.AllocFlags
	gpu      *gpu
	charged  bool // it counts against the GPU's memory
	mappings []mapping
	cpuView  uintptr // from MapForCPU
}

type mapping struct {
	gpu        *gpu
	start, end compute.Address
}

// MmapOffset returns the offset at which a buffer is mapped from a render node.
func MmapOffset(handle kfd.Handle) uint64 { return uint64(handle) << mmapShift }

func validRange(addr, size uint64) bool {
	return addr%kfd.PageSize == 0 && size != 0 && size <= addressLimit && addr <= addressLimit-size
}

func (d *Device) allocate(args *kfd.AllocMemoryOfGPUArgs) error {
	b := &buffer{size: roundToPages(args.Size), address: compute.Address(args.VAAddr), flags: args.Flags, gpu: d.gpuByID(args.GPUID)}
	if b.gpu == nil || !validRange(args.VAAddr, b.size) {
		return unix.EINVAL
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if args.Flags&kfd.AllocUserptr != 0 {
		if b.host = uintptr(args.MmapOffset); !isMapped(b.host, b.size) {
			return unix.EFAULT
		}
	} else if err := d.back(b); err != nil {
		return err
	}
	args.Handle = kfd.Handle(d.buffers.add(b))
	args.MmapOffset = MmapOffset(args.Handle)
	return nil
}

// back gives a buffer memory from the arena.
func (d *Device) back(b *buffer) (err error) {
	b.charged = b.flags&kfd.AllocVRAM != 0
	if b.charged && b.size > d.config.MemoryBytes-b.gpu.used {
		return unix.ENOMEM
	}
	if b.block, err = d.arena.Allocate(b.size); err != nil {
		return err
	}
	b.host = b.block.Host()
	if b.charged {
		b.gpu.used, b.gpu.steps = b.gpu.used+b.size, b.gpu.steps+b.counted()
	}
	return nil
}

// countingStep is what the driver rounds each buffer up to when it says how much is free, though not when it allocates.
const countingStep = 2 << 20

func (b *buffer) counted() uint64 { return (b.size + countingStep - 1) &^ (countingStep - 1) }

func (d *Device) availableMemory(args *kfd.GetAvailableMemoryArgs) error {
	g := d.gpuByID(args.GPUID)
	if g == nil {
		return unix.EINVAL
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	args.Available = d.config.MemoryBytes - min(g.steps, d.config.MemoryBytes)
	return nil
}

func (d *Device) usedMemory(g *gpu) uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return g.used
}

func (d *Device) withBuffer(handle kfd.Handle, do func(*buffer) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	b := d.buffers.get(uint64(handle))
	if b == nil {
		return unix.EINVAL
	}
	return do(b)
}

// free unmaps a buffer from every GPU and frees it.
func (d *Device) free(handle kfd.Handle) error {
	return d.withBuffer(handle, func(b *buffer) error {
		d.unmapIf(b, func(mapping) bool { return true })
		if b.charged {
			b.gpu.used, b.gpu.steps = b.gpu.used-b.size, b.gpu.steps-b.counted()
		}
		if b.cpuView != 0 {
			arena.Unmap(b.cpuView, b.size)
		}
		if b.block != nil {
			d.arena.Release(b.block)
		}
		d.buffers.remove(uint64(handle))
		return nil
	})
}

func (d *Device) mapToGPUs(args *kfd.MapMemoryArgs) error {
	return d.eachGPU(args, func(b *buffer, m mapping) {
		if !slices.Contains(b.mappings, m) {
			b.addMapping(m, 0, b.flags&kfd.AllocWritable != 0)
		}
	})
}

func (d *Device) unmapFromGPUs(args *kfd.MapMemoryArgs) error {
	return d.eachGPU(args, func(b *buffer, m mapping) {
		d.unmapIf(b, func(other mapping) bool { return other == m })
	})
}

// eachGPU calls do with the place that a buffer has, or would have, on each GPU in args.
func (d *Device) eachGPU(args *kfd.MapMemoryArgs, do func(*buffer, mapping)) error {
	ids := sliceAt[kfd.GPUID](args.DeviceIDsArrayPtr, uint64(args.NDevices))
	return d.withBuffer(args.Handle, func(b *buffer) error {
		for ; args.NSuccess < args.NDevices; args.NSuccess++ {
			g := d.gpuByID(ids[args.NSuccess])
			if g == nil || b.address == 0 {
				return unix.EINVAL
			}
			do(b, mapping{g, b.address, b.address + compute.Address(b.size)})
		}
		return nil
	})
}

func (b *buffer) addMapping(m mapping, offset uint64, writable bool) {
	b.mappings = append(b.mappings, m)
	m.gpu.cache.add(b, m, b.host+uintptr(offset))
	m.gpu.pages.Map(compute.Mapping{Start: m.start, End: m.end, Host: b.host + uintptr(offset), Writable: writable})
}

func (d *Device) unmapIf(b *buffer, matches func(mapping) bool) (found bool) {
	b.mappings = slices.DeleteFunc(b.mappings, func(m mapping) bool {
		if !matches(m) {
			return false
		}
		d.evictQueuesIn(m)
		m.gpu.pages.Unmap(m.start, m.end)
		m.gpu.cache.remove(m)
		found = true
		return true
	})
	return found
}

// Mmap maps a buffer for the CPU, as mmap on a render node does: over addr, or anywhere if it is zero.
func (d *Device) Mmap(addr uintptr, size uint64, protection int, offset uint64) (mapped uintptr, errno unix.Errno) {
	defer d.recoverFatally()
	d.calls.Add(1)
	errno = errnoOf(d.withBuffer(kfd.Handle(offset>>mmapShift), func(b *buffer) (err error) {
		mapped, err = d.mapForCPU(b, addr, offset%(1<<mmapShift), size, protection)
		return err
	}))
	return mapped, errno
}

func (d *Device) mapForCPU(b *buffer, addr uintptr, offset, size uint64, protection int) (uintptr, error) {
	if b.block == nil {
		return 0, unix.EPERM
	}
	if b.flags&kfd.AllocVRAM != 0 && !d.config.LargeBAR {
		protection = unix.PROT_NONE // the mapping succeeds on hardware too, and the access faults
	}
	return b.block.Map(addr, offset, size, protection)
}
