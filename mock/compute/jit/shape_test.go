//go:build !race

package jit_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// shapedAccess is one instruction, whose offsets are in v8 and whose data is from v12 on.
type shapedAccess struct {
	*rand.Rand
	*jit.Frame
	in     isa.Inst
	size   int
	memory []byte
	spans  jit.Spans
}

// aim gives the lanes rows of elements, and returns the range that the active ones touch.
func (a *shapedAccess) aim() (first, end uint32) {
	perRow, steps := 1<<a.IntN(7), [...]int{0, a.size, a.size, -a.size, 2 * a.size, 3 * a.size, 18, 36, 144, 1000, 1 + a.IntN(99)}
	stride, pitch, swizzle := steps[a.IntN(len(steps))], steps[a.IntN(len(steps))]*(1+a.IntN(2)*(perRow-1)), a.IntN(2)*a.IntN(8)
	masks := [...]uint64{1<<64 - 1, 1<<64 - 1, a.Uint64() | 1, 1<<(1+a.IntN(32)) - 1, 0x0001000100010001}
	a.SetPair(isa.EXEC, masks[a.IntN(len(masks))])
	for lane := range alu.EachLane(a.Exec()) {
		a.V[8][lane] = uint32(len(a.memory)/2 + (lane^swizzle)%perRow*stride + lane/perRow*pitch)
	}
	return a.reach()
}

// expect does the access lane by lane.
func (a *shapedAccess) expect() (registers [4]alu.Lanes, memory []byte) {
	registers, memory = [4]alu.Lanes(a.V[12:]), bytes.Clone(a.memory)
	access, _ := a.in.Access()
	for lane := range alu.EachLane(a.Exec()) {
		var element [16]byte
		if at := memory[a.V[8][lane]:][:a.size]; access.Direction == isa.Store {
			for n := range registers {
				binary.LittleEndian.PutUint32(element[4*n:], registers[n][lane])
			}
			copy(at, element[:])
		} else {
			copy(element[:], at)
			for n := range (a.size + 3) / 4 {
				registers[n][lane] = binary.LittleEndian.Uint32(element[4*n:])
			}
		}
	}
	return registers, memory
}

// run reports whether the access was made, within some bounds.
func (a *shapedAccess) run(code *jit.Code, first, end uint32) bool {
	a.spans[0] = jit.Span{Start: uint64(first), End: uint64(end), ToHost: uint64(uintptr(unsafe.Pointer(&a.memory[0])))}
	a.spans[1], a.Spans = a.spans[0], uintptr(unsafe.Pointer(&a.spans))
	defer runtime.KeepAlive(a)
	return code.Run(a.Frame, 0) == 1
}

// check repeats an access until it has a routine of its own, which must then keep to its shape and its bounds.
func (a *shapedAccess) check(t *testing.T, options jit.Options) {
	code, err := jit.Translate([]jit.Instruction{{Inst: &a.in, Next: 1, Target: -1}, {Next: -1, Target: -1}}, options)
	require.NoError(t, err)
	first, end := a.aim()
	for range 200 {
		require.True(t, a.run(code, first, end))
	}
	for _, slack := range []uint32{0, 16, 16} {
		for i := first &^ 7; i < end; i += 8 {
			binary.LittleEndian.PutUint64(a.memory[i:], a.Uint64())
		}
		for i := range 4 * alu.WaveSize {
			a.V[12+i%4][i/4] = a.Uint32()
		}
		require.False(t, a.run(code, first+1, end+16) || a.run(code, first-16, end-1), "%v is out of bounds at %d", &a.in, a.V[8])
		if slack > 0 && a.IntN(2) == 0 { // one lane leaves the shape
			a.V[8][63-bits.LeadingZeros64(a.Exec())] = first
			first, end = a.reach()
		}
		registers, memory := a.expect()
		require.True(t, a.run(code, first-slack, end+slack))
		require.True(t, registers == [4]alu.Lanes(a.V[12:]) && bytes.Equal(memory, a.memory), "%v at %d, in lanes %#x", &a.in, a.V[8], a.Exec())
	}
}

func (a *shapedAccess) reach() (first, end uint32) {
	first = 1<<32 - 1
	for lane := range alu.EachLane(a.Exec()) {
		first, end = min(first, a.V[8][lane]), max(end, a.V[8][lane]+uint32(a.size))
	}
	return first, end
}

func TestShapesMoveTheRightBytes(t *testing.T) {
	var lines []string
	for _, unit := range [][3]string{
		{"u8", "b8", "v12"}, {"u16", "b16", "v12"}, {"b32", "b32", "v12"}, {"b64", "b64", "v[12:13]"}, {"b96", "b96", "v[12:14]"}, {"b128", "b128", "v[12:15]"},
	} {
		lines = append(lines, fmt.Sprintf("global_load_%s %s, v8, s[0:1]", unit[0], unit[2]), fmt.Sprintf("global_store_%s v8, %s, s[0:1]", unit[1], unit[2]))
	}
	const arch = isa.Arch("gfx1100")
	assembled := kt.Assemble(t, arch, lines...)
	for vectors := jit.AVX2; vectors <= jit.Widest(); vectors *= 2 {
		a := &shapedAccess{Rand: rand.New(rand.NewPCG(uint64(vectors), seed())), Frame: jit.NewFrame(1), memory: make([]byte, 1<<17)}
		for trial := range effort(60) * len(lines) {
			waveSize := 32 << a.IntN(2)
			in, err := isa.DecodeWave(arch, waveSize, assembled[trial%len(lines)])
			require.NoError(t, err)
			access, _ := in.Access()
			a.in, a.size, a.Wave32 = in, int(access.Size), waveSize == 32
			a.check(t, jit.Options{Vectors: vectors, WaveSize: waveSize, Eager: true})
		}
	}
}

func TestDroppedLanesOfLDSAreNotHandedBack(t *testing.T) {
	assembled := kt.Assemble(t, isa.GFX90A, "ds_write_b32 v0, v1 offset:4", "ds_read_b64 v[0:1], v0")
	program := make([]jit.Instruction, len(assembled)+1)
	for i, code := range assembled {
		in, err := isa.Decode(isa.GFX90A, code)
		require.NoError(t, err)
		program[i] = jit.Instruction{Inst: &in, Next: i + 1, Target: -1}
	}
	program[2].Next, program[2].Target = -1, -1
	for vectors := jit.AVX2; vectors <= jit.Widest(); vectors *= 2 {
		code, err := jit.Translate(program, jit.Options{Vectors: vectors})
		require.NoError(t, err)
		random := rand.New(rand.NewPCG(uint64(vectors), seed()))
		for range 40 {
			lds, f := new([2 * alu.WaveSize]uint32), jit.NewFrame(0)
			active, dropped := random.Uint64()|random.Uint64()|1, random.Uint64()|-random.Uint64N(2)
			f.LDS = jit.Segment{Host: uintptr(unsafe.Pointer(lds)), Size: uint64(unsafe.Sizeof(*lds))}
			f.SetExec(active)
			var want [2]alu.Lanes
			for lane := range uint32(alu.WaveSize) {
				f.V[0][lane], f.V[1][lane] = 8*lane+uint32(dropped>>lane&1)*alu.DroppedLDS, lane+1
				if active>>lane&1 == 0 {
					want[0][lane], want[1][lane] = f.V[0][lane], f.V[1][lane]
				} else if dropped>>lane&1 == 0 {
					want[1][lane] = lane + 1
				}
			}
			require.Equal(t, 2, code.Run(f, 0))
			require.Equal(t, want, [2]alu.Lanes(f.V[:]))
			f.V[0][0] = alu.DroppedLDS - 8
			require.Equal(t, 0, code.Run(f, 0), "a lane is out of bounds")
			heap = lds
		}
	}
}

// heap keeps memory that translated code uses off the stack, which may move.
var heap any
