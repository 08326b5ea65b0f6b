package alu

import (
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/isa"
)

// ApertureRegister is the hardware register that says where LDS and scratch are among flat addresses.
const ApertureRegister = 15

// The other hardware registers that kernels read.
const (
	modeRegister       = 1
	idRegister         = 4
	rdnaIDRegister     = 23
	cyclesRegister     = 29
	highCyclesRegister = 30
)

// Apertures returns the bits of the ApertureRegister that an s_getreg immediate names.
func Apertures(imm uint16) uint64 {
	_, field := isa.HardwareRegister(imm)
	return uint64(field.Get(SharedBase>>32 | PrivateBase>>48))
}

// Cycles is the shader clock, which runs at 1 GHz.
func Cycles() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // cannot fail for this clock
	return uint64(now.Nano())
}

func getHardwareRegister(s scalarArgs) int64 {
	id, field := isa.HardwareRegister(uint16(s.b))
	var value uint64
	switch isRDNA := s.generation >= target.GFX10; {
	case id == modeRegister:
		value = uint64(s.Mode)
	case id == idRegister && !isRDNA, id == rdnaIDRegister && isRDNA:
		value = uint64(s.HardwareID)
	case id == ApertureRegister:
		return int64(Apertures(uint16(s.b)))
	case id == cyclesRegister && s.generation == target.GFX12:
		value = Cycles()
	case id == highCyclesRegister && s.generation == target.GFX12:
		value = Cycles() >> 32
	case id == cyclesRegister && isRDNA:
		value = Cycles() % (1 << 20)
	}
	return int64(field.Get(value))
}

func setHardwareRegister(s scalarArgs) int64 {
	if id, field := isa.HardwareRegister(uint16(s.b)); id == modeRegister {
		s.setMode(field, s.a)
	}
	return 0
}

func (r *Registers) setMode(field isa.Field, value int64) int64 {
	r.Mode = Mode(insert(uint32(r.Mode), field, uint32(value)))
	return 0
}
