package kerneltest

import (
	"context"
	"debug/elf"
	"encoding/binary"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/isa"
)

// Module is a loaded code object.
type Module struct {
	device  *Device
	arch    isa.Arch
	image   *Buffer
	symbols []elf.Symbol
}

// Load maps a code object. It must need no relocation.
func (d *Device) Load(arch isa.Arch, path string) *Module {
	file, err := elf.Open(path)
	require.NoError(d.t, err)
	defer func() { require.NoError(d.t, file.Close()) }()
	require.Nil(d.t, file.Section(".rela.dyn"))
	var size uint64
	for _, segment := range file.Progs {
		size = max(size, segment.Vaddr+segment.Memsz)
	}
	m := &Module{device: d, arch: arch, image: d.Allocate(int(size))}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_LOAD && segment.Filesz > 0 {
			_, err := segment.ReadAt(m.image.Bytes[segment.Vaddr:][:segment.Filesz], 0)
			require.NoError(d.t, err)
		}
	}
	m.symbols, err = file.Symbols()
	require.NoError(d.t, err)
	return m
}

// LoadCode makes a kernel named "code" of bare instructions. It gets the scratch
// descriptor in s[0:3], the address of its arguments in s[4:5] and its workgroup in s6.
func (d *Device) LoadCode(arch isa.Arch, code []byte) *Module {
	const descriptorSize, keepDenormals, sixUserRegistersAndWorkgroup, scratchAndArguments = 64, 0xf0 << 12, 6<<1 | 1<<7, 9
	m := &Module{device: d, arch: arch, image: d.Allocate(descriptorSize + len(code)), symbols: []elf.Symbol{{Name: "code.kd"}}}
	words := View[uint32](m.image)
	words[4], words[12], words[13], words[14] = descriptorSize, keepDenormals, sixUserRegistersAndWorkgroup, scratchAndArguments
	if arch.Target().WaveSize == 32 {
		words[14] |= 1 << 10
	}
	copy(m.image.Bytes[descriptorSize:], code)
	d.InvalidateCode()
	return m
}

// Symbol returns the name of the function that holds an address.
func (m *Module) Symbol(addr compute.Address) string {
	for _, s := range m.symbols {
		if uint64(addr-m.image.Address)-s.Value < s.Size {
			return s.Name
		}
	}
	return ""
}

// Shape is a launch's grid and workgroup, in work-items. A zero stands for 1.
type Shape struct{ Grid, Workgroup [3]uint32 }

// Linear returns a one-dimensional shape.
func Linear(grid, workgroup uint32) Shape { return Shape{[3]uint32{grid}, [3]uint32{workgroup}} }

// Dispatch prepares a checked launch. Arguments are buffers, or numbers of a fixed size.
func (m *Module) Dispatch(kernel string, shape Shape, arguments ...any) *compute.Dispatch {
	d := &compute.Dispatch{Arch: m.arch, Pages: m.device, Checker: m.device, Kernarg: m.arguments(arguments)}
	for _, s := range m.symbols {
		if s.Name == kernel+".kd" {
			d.KernelObject = m.image.Address + compute.Address(s.Value)
			d.LDSSize = binary.LittleEndian.Uint32(m.image.Bytes[s.Value:])
			d.ScratchSize = binary.LittleEndian.Uint32(m.image.Bytes[s.Value+4:])
		}
	}
	require.NotZero(m.device.t, d.KernelObject, "no kernel %s", kernel)
	packet := m.device.Allocate(64)
	for i := range 3 {
		d.Grid[i], d.Workgroup[i] = max(shape.Grid[i], 1), max(shape.Workgroup[i], 1)
		binary.LittleEndian.PutUint16(packet.Bytes[4+2*i:], uint16(d.Workgroup[i]))
		binary.LittleEndian.PutUint32(packet.Bytes[12+4*i:], d.Grid[i])
	}
	d.Packet, d.Queue = packet.Address, m.device.Allocate(256).Address
	return d
}

func (m *Module) arguments(arguments []any) compute.Address {
	var block []byte
	for _, argument := range arguments {
		if b, ok := argument.(*Buffer); ok {
			argument = b.Address
		}
		block = append(block, make([]byte, -len(block)&(binary.Size(argument)-1))...)
		var err error
		block, err = binary.Append(block, binary.LittleEndian, argument)
		require.NoError(m.device.t, err)
	}
	b := m.device.Allocate(max(len(block), 1))
	copy(b.Bytes, block)
	return b.Address
}

// Execute runs a dispatch, and gives up if it hangs.
func (d *Device) Execute(dispatch *compute.Dispatch) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	return d.Run(ctx, dispatch)
}

// Launch runs a kernel that must end well and with no violation.
func (m *Module) Launch(kernel string, shape Shape, arguments ...any) {
	m.device.t.Helper()
	require.NoError(m.device.t, m.device.Execute(m.Dispatch(kernel, shape, arguments...)), kernel)
	require.Empty(m.device.t, m.device.Violations(), kernel)
}
