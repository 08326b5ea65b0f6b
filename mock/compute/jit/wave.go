package jit

import (
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// What depends on the size of the wave. Registers are as far apart in a narrow wave as in a wide one.

// waveBytes is how much of a vector register is used.
func (t *translator) waveBytes() int { return 4 * t.WaveSize }

// maskSize and maskRegs are the size of a lane mask.
func (t *translator) maskSize() x86.Size { return x86.Size(t.WaveSize / 8) }
func (t *translator) maskRegs() uint16   { return uint16(t.WaveSize / 32) }

// withExec applies an instruction to a register and EXEC.
func (t *translator) withExec(instruction x86.Op, reg x86.Reg) {
	t.Do(instruction, t.maskSize(), reg, scalarAt(isa.EXEC))
}

// The masks that compareMask knows.
const noLanes, allLanes = 0, -1

func (t *translator) compareMask(mask x86.Operand, lanes int32) {
	t.Immediate(x86.Compare, t.maskSize(), mask, lanes)
}
