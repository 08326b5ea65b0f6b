package mock

import (
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/arena"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/kfd"
)

// export calls do with a buffer's memory. As on hardware, the program's own pages cannot be shared.
func (d *Device) export(handle kfd.Handle, do func(*arena.Block, arena.Label) error) error {
	return d.withBuffer(handle, func(b *buffer) error {
		if b.block == nil {
			return unix.EPERM
		}
		return do(b.block, arena.Label{GPU: uint32(b.gpu.id), Flags: uint32(b.flags)})
	})
}

func (d *Device) exportHandle(args *kfd.IPCExportHandleArgs) error {
	return d.export(args.Handle, func(block *arena.Block, label arena.Label) (err error) {
		label.UserFlags = args.Flags
		args.ShareHandle, err = d.arena.Export(block, label)
		return err
	})
}

func (d *Device) exportDmabuf(args *kfd.ExportDmabufArgs) error {
	return d.export(args.Handle, func(block *arena.Block, label arena.Label) error {
		fd, err := d.arena.ExportFile(block, label)
		args.DmabufFD = int32(fd)
		return err
	})
}

func (d *Device) importHandle(args *kfd.IPCImportHandleArgs) error {
	block, label, err := d.arena.Import(args.ShareHandle)
	if err != nil {
		return err
	}
	args.Handle, err = d.adopt(block, label, args.GPUID, args.VAAddr)
	args.MmapOffset, args.Flags = MmapOffset(args.Handle), label.UserFlags
	return err
}

func (d *Device) dmabufInfo(args *kfd.GetDmabufInfoArgs) error {
	block, label, err := d.arena.ImportFile(int(args.DmabufFD))
	if err != nil {
		return err
	}
	defer d.arena.Release(block)
	args.Size, args.MetadataSize = block.Size(), 0
	args.GPUID, args.Flags = kfd.GPUID(label.GPU), kfd.AllocFlags(label.Flags)
	return nil
}

func (d *Device) importDmabuf(args *kfd.ImportDmabufArgs) error {
	block, label, err := d.arena.ImportFile(int(args.DmabufFD))
	if err != nil {
		return err
	}
	args.Handle, err = d.adopt(block, label, args.GPUID, args.VAAddr)
	return err
}

// adopt makes a buffer of an imported block, whose reference it takes over.
func (d *Device) adopt(block *arena.Block, label arena.Label, id kfd.GPUID, addr uint64) (kfd.Handle, error) {
	g := d.gpuByID(id)
	if g == nil || !validRange(addr, block.Size()) {
		d.arena.Release(block)
		return 0, unix.EINVAL
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return kfd.Handle(d.buffers.add(&buffer{
		block: block, host: block.Host(), size: block.Size(),
		address: compute.Address(addr), flags: kfd.AllocFlags(label.Flags), gpu: g,
	})), nil
}
