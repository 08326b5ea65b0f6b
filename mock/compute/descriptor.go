package compute

import (
	"encoding/binary"

	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// descriptor is a kernel descriptor. The older amd_kernel_code_t, which ROCr's
// own kernels have, keeps the fields that they need in the same places.
type descriptor [64]byte

// The bits of kernel_code_properties. The first seven each ask for user registers, in this order.
const (
	wantsScratchBuffer = 1 << iota
	wantsPacket
	wantsQueue
	wantsKernarg
	wantsDispatchID
	wantsFlatScratch
	wantsScratchSize
	usesWave32       = 1 << 10
	usesDynamicStack = 1 << 11
)

// The bits of COMPUTE_PGM_RSRC2 that ask for system registers.
const (
	wantsWaveOffset    = 1 << 0
	wantsWorkgroupX    = 1 << 7 // Y and Z follow
	wantsWorkgroupInfo = 1 << 10
)

func (k *descriptor) word(offset int) uint32 { return binary.LittleEndian.Uint32(k[offset:]) }

func (k *descriptor) fixedScratch() uint32 { return k.word(4) }
func (k *descriptor) kernargSize() uint32  { return k.word(8) }
func (k *descriptor) entryOffset() Address { return Address(binary.LittleEndian.Uint64(k[16:])) }
func (k *descriptor) resources2() uint32   { return k.word(52) }
func (k *descriptor) properties() uint32   { return k.word(56) & 0xffff }
func (k *descriptor) userRegisters() int   { return int(k.resources2() >> 1 & 31) }
func (k *descriptor) workItemIDs() int     { return min(int(k.resources2()>>11&3)+1, 3) }

// preload returns how many dwords of the arguments arrive in registers, and the first one's index.
func (k *descriptor) preload() (count, first uint32) {
	return k.word(56) >> 16 & 0x7f, k.word(56) >> 23
}

// mode returns the initial MODE register: rounding, denormals, and before gfx12 DX10 clamp and IEEE.
func (k *descriptor) mode(t *target.Target) alu.Mode {
	resources1 := k.word(48)
	if t.Generation >= target.GFX12 {
		return alu.Mode(resources1 >> 12 & 0xff)
	}
	return alu.Mode(resources1>>12&0xff | resources1>>21&1<<8 | resources1>>23&1<<9)
}

func (k *descriptor) waveSize(t *target.Target) int {
	if t.WaveSize == 32 && k.properties()&usesWave32 != 0 {
		return 32
	}
	return 64
}
