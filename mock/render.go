package mock

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/kfd"
)

// ROCm SMI and AMD SMI look libdrm's functions up in libdrm itself, so theirs are not our stand-ins.
// These are the ioctls that the real library then makes on a render node. They follow drm.h and amdgpu_drm.h.
const (
	drmVersion    kfd.Request = 0x00
	drmGetClient  kfd.Request = 0x05
	drmAMDGPUInfo kfd.Request = 0x45
)

// The AMDGPU_INFO_* queries.
const (
	infoAccelWorking = 0x00
	infoVRAMUsage    = 0x10
	infoVRAMGTT      = 0x14
	infoReadRegister = 0x15
	infoDevice       = 0x16
	infoMemory       = 0x19
)

// drmString is a buffer of the caller's, whose length becomes that of the whole text.
type drmString struct {
	length uint64
	text   uintptr
}

func (s *drmString) set(text string) {
	if s.text != 0 {
		copy(sliceAt[byte](s.text, s.length), text)
	}
	s.length = uint64(len(text))
}

// versionArgs is drm_version.
type versionArgs struct {
	major, minor, patch     int32
	name, date, description drmString
}

// clientArgs is the start of drm_client.
type clientArgs struct{ _, authenticated int32 }

// infoArgs is the start of drm_amdgpu_info.
type infoArgs struct {
	result      uintptr
	size, query uint32
}

// deviceInfo is the start of drm_amdgpu_info_device.
type deviceInfo struct {
	deviceID                   uint32
	_                          [3]uint32
	family, engines, arrays    uint32
	counterKHz                 uint32
	maxEngineKHz, maxMemoryKHz uint64
	computeUnits               uint32
}

// heapInfo is drm_amdgpu_heap_info.
type heapInfo struct{ total, usable, used, maxAllocation uint64 }

// RenderIoctl carries out a request to the render node of the GPU with this index. It returns zero for success.
func (d *Device) RenderIoctl(index int, request kfd.Request, arg unsafe.Pointer) unix.Errno {
	defer d.recoverFatally()
	d.calls.Add(1)
	g := d.gpuByID(firstGPUID + kfd.GPUID(index))
	switch {
	case g == nil:
		return unix.ENODEV
	case request == drmVersion:
		version := (*versionArgs)(arg)
		version.major, version.minor, version.patch = 3, 57, 0
		version.name.set("amdgpu")
		version.date.set("20150101")
		version.description.set(d.Name())
		return 0
	case request == drmGetClient:
		(*clientArgs)(arg).authenticated = 1
		return 0
	case request == drmAMDGPUInfo:
		return d.answerInfo(g, (*infoArgs)(arg))
	default:
		return unix.EINVAL
	}
}

func (d *Device) answerInfo(g *gpu, args *infoArgs) unix.Errno {
	total, used := d.config.MemoryBytes, d.usedMemory(g)
	switch args.query {
	case infoAccelWorking:
		answer(args, uint32(1))
	case infoReadRegister:
		answer(args, uint32(0))
	case infoVRAMUsage:
		answer(args, used)
	case infoVRAMGTT:
		answer(args, [...]uint64{total, d.visibleMemory(total)})
	case infoMemory:
		visible := d.visibleMemory(total)
		answer(args, [...]heapInfo{{total, total, used, total}, {visible, visible, d.visibleMemory(used), visible}})
	case infoDevice:
		answer(args, deviceInfo{
			deviceID: uint32(d.target.PCIID), family: d.GPUInfo().FamilyID, engines: 1, arrays: 1, counterKHz: d.GPUInfo().GPUCounterFreq,
			maxEngineKHz: 1000 * engineMHz, maxMemoryKHz: 1000 * memoryMHz, computeUnits: uint32(d.units),
		})
	default:
		return unix.EINVAL
	}
	return 0
}

// answer fills the caller's buffer with as much of value as fits, and then zeros.
func answer[T any](args *infoArgs, value T) {
	result := sliceAt[byte](args.result, uint64(args.size))
	clear(result[copy(result, unsafe.Slice((*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value))):])
}
