package jit

import (
	"math/bits"
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// This is translated code's side of screen.go.

const (
	loadedOffset = int(unsafe.Offsetof(Frame{}.loaded))
	storedOffset = int(unsafe.Offsetof(Frame{}.stored))

	conductOffset      = unsafe.Offsetof(Frame{}.Conduct)
	usedLanesOffset    = int(conductOffset + unsafe.Offsetof(Conduct{}.usedLanes))
	chunksOffset       = int(conductOffset + unsafe.Offsetof(Conduct{}.chunks))
	barrierOffset      = int(conductOffset + unsafe.Offsetof(Conduct{}.Barrier))
	wroteOffset        = int(conductOffset + unsafe.Offsetof(Conduct{}.WroteLDS))
	arrivedLanesOffset = int(conductOffset + unsafe.Offsetof(Conduct{}.ArrivedLanes))

	presenceOffset  = unsafe.Offsetof(Frame{}.Presence)
	ownLanesOffset  = int(presenceOffset + unsafe.Offsetof(Presence{}.Lanes))
	remainingOffset = int(presenceOffset + unsafe.Offsetof(Presence{}.Remaining))
	skippedOffset   = int(presenceOffset + unsafe.Offsetof(Presence{}.Skipped))

	absencesOffset  = int(unsafe.Offsetof(Team{}.HasAbsences))
	attentionOffset = int(unsafe.Offsetof(Team{}.Attention))
	lastChunkOffset = int(unsafe.Offsetof(Team{}.lastChunk))
	watchedOffset   = int(unsafe.Offsetof(Team{}.watched))
	writtenOffset   = int(unsafe.Offsetof(Team{}.written))

	chunkWidth = x86.Width(chunkWords * 8)
)

func log2(power uint) int { return bits.TrailingZeros(power) }

func (t *translator) noteArrival(i int) {
	t.StoreImmediate(x86.Long, frame.At(barrierOffset), int32(i+1))
	t.withExec(x86.Load, x86.AX)
	t.Do(x86.Store, x86.Quad, x86.AX, frame.At(arrivedLanesOffset))
}

// rowFor also notes a write.
func (t *translator) rowFor(direction isa.Direction) int {
	if direction == isa.Load {
		return loadedOffset
	}
	t.StoreImmediateByte(frame.At(wroteOffset), 1)
	return storedOffset
}

// noteChunks takes a bit for each, counted from that of an offset into a row. It uses CX.
func (t *translator) noteChunks(offset, chunks x86.Reg) {
	t.shifted(x86.CX, offset, chunkBytes)
	t.ShiftByCX(x86.RotateLeft, x86.Quad, chunks)
	t.Do(x86.Or.Reversed(), x86.Quad, chunks, frame.At(chunksOffset))
}

func (t *translator) shifted(to, from x86.Reg, divisor uint) {
	t.Do(x86.Load, x86.Long, to, from.Direct())
	t.Shift(x86.Right, x86.Long, to, log2(divisor))
}

// The registers with which bits are set in a row: the word's number, and its bits from the dword in CX on.
const rowWord, upperBits = x86.BX, x86.R11

// aimAt takes the offset in AX.
func (t *translator) aimAt() {
	t.shifted(rowWord, x86.AX, 64*4)
	t.shifted(x86.CX, x86.AX, 4)
	t.Set(upperBits, 1<<64-1)
	t.ShiftByCX(x86.Left, x86.Quad, upperBits)
}

// setBits follows aimAt. It destroys the register that has them, and another.
func (t *translator) setBits(row int, set, spare x86.Reg) {
	word := frame.At(row).Indexed(rowWord, 8)
	t.ShiftByCX(x86.RotateLeft, x86.Quad, set)
	t.Do(x86.Load, x86.Quad, spare, set.Direct())
	t.Do(x86.And, x86.Quad, spare, upperBits.Direct())
	t.Do(x86.Xor, x86.Quad, set, spare.Direct())
	t.Do(x86.Or.Reversed(), x86.Quad, spare, word)
	t.Do(x86.Or.Reversed(), x86.Quad, set, word.Plus(8))
}

// noteShape is for a routine that has finished a record. An access that is not aligned counts for the next of each dword too.
func (t *translator) noteShape(s *shape, p *gpuevent.Pattern, host x86.Reg) {
	const set, spare = offsets, span
	row := t.rowFor(s.direction)
	t.Do(x86.LoadAddress, x86.Quad, x86.AX, host.At(chunkBytes))
	t.Do(x86.Sub, x86.Quad, x86.AX, frame.At(ldsOffset+segmentHost))
	t.Set(set, 1<<min((p.Highest+p.Size+3)/chunkBytes+2, 64)-1)
	t.noteChunks(x86.AX, set)
	top := t.Here()
	t.aimAt()
	for _, dwords := range p.Dwords {
		if s.lanes == 0 {
			t.withExec(x86.Load, set)
		} else {
			t.Set(set, dwords.Bits)
		}
		t.setBits(row+8*dwords.Index, set, spare)
	}
	t.Set(set, 3)
	t.Do(x86.Test, x86.Long, set, x86.AX.Direct())
	t.JumpIf(x86.NotEqual, t.outOfLine(func() {
		t.Do(x86.Or, x86.Long, x86.AX, set.Direct())
		t.Immediate(x86.Add, x86.Long, x86.AX.Direct(), 1)
		t.Jump(top)
	}))
}

// noteScattered is for an access whose base is in AX. Unless it is an update, noteEachLane follows.
func (t *translator) noteScattered(r routine, highest x86.Operand) {
	const set = limit
	if r.direction == isa.Update {
		t.StoreImmediateByte(frame.At(wroteOffset), 1)
		t.Do(x86.Load, x86.Quad, x86.CX, frame.At(teamOffset))
		t.Immediate(x86.Or, x86.Long, x86.CX.At(attentionOffset), int32(hasUpdates))
		return
	}
	t.Set(set, 1<<64-1)
	t.Do(x86.Load, x86.Long, x86.CX, highest)
	t.Shift(x86.Right, x86.Long, x86.CX, log2(chunkBytes))
	wide := t.NewLabel()
	t.Immediate(x86.Compare, x86.Long, x86.CX.Direct(), 60)
	t.JumpIf(x86.Above, wide)
	t.Set(set, 1<<3)
	t.ShiftByCX(x86.Left, x86.Quad, set)
	t.Immediate(x86.Sub, x86.Quad, set.Direct(), 1)
	t.Bind(wide)
	t.Immediate(x86.Add, x86.Long, x86.AX.Direct(), chunkBytes)
	t.noteChunks(x86.AX, set)
}

// noteEachLane takes a Scatter of aligned lanes, whose base is in the record. Inactive lanes repeat that.
func (t *translator) noteEachLane(r routine, scatter x86.Reg) {
	const set = pending
	row, biased := t.rowFor(r.direction)+int(chunkWidth), frame.At(shuffledOffset)
	t.straight(func(b *builder) {
		base := b.broadcast(record.At(baseInRecord))
		for offset := 0; offset < b.waveBytes(); offset += int(b.width) {
			b.store(biased.Plus(offset), b.add(b.load(scatter.At(offset)), base))
		}
	})
	for lane := range t.WaveSize {
		if t.Do(x86.Load, x86.Long, x86.AX, biased.Plus(4*lane)); r.size > 4 {
			t.Set(set, 1<<(r.size/4)-1)
			t.aimAt()
			t.setBits(row, set, x86.AX)
			continue
		}
		t.Shift(x86.Right, x86.Long, x86.AX, 2)
		t.Set(set, 0)
		t.Do(x86.SetBit, x86.Quad, x86.AX, set.Direct())
		t.Shift(x86.Right, x86.Long, x86.AX, 6)
		t.Do(x86.Or.Reversed(), x86.Quad, set, frame.At(row).Indexed(x86.AX, 8))
	}
}

// What the scheduler knows of a turn.
const (
	turnChunks  = x86.R8
	turnBarrier = x86.R9 // 0 if all the waves have ended
	chunkPlace  = x86.R10
)

// screenTurn is for the scheduler, once every wave has arrived or ended. It stops the code unless the turn is orderly.
func (t *translator) screenTurn() {
	done, clean := t.NewLabel(), t.NewLabel()
	stop := t.outOfLine(func() {
		t.Do(x86.Load, x86.Quad, frame, team.Direct())
		t.Return()
	})
	t.Immediate(x86.Compare, x86.Quad, withheldOffset.in(team, limitInJournal), 0)
	t.JumpIf(x86.Equal, done)
	t.name("screening")
	t.requireOneBarrier(stop)
	t.requireNoAttention(stop)
	t.Do(x86.Test, x86.Quad, turnChunks, turnChunks.Direct())
	t.JumpIf(x86.Equal, clean)
	t.requireUnshared(stop)
	t.clearRows()
	t.Do(x86.Load, x86.Quad, x86.AX, withheldOffset.in(team, firstInJournal))
	t.Do(x86.Store, x86.Quad, x86.AX, withheldOffset.in(team, nextInJournal))
	t.StoreImmediate(x86.Quad, withheldOffset.in(team, valuesUsedInJournal), 0)
	t.Bind(clean)
	t.clearConduct()
	t.Bind(done)
	t.name("taking turns")
}

// requireOneBarrier also requires that no wave has used lanes that missed an earlier one, or has written to LDS and ended.
func (t *translator) requireOneBarrier(otherwise x86.Label) {
	const departed = x86.DX
	for _, reg := range [...]x86.Reg{turnChunks, turnBarrier, departed} {
		t.Set(reg, 0)
	}
	t.eachWave(func(skip x86.Label) {
		t.Do(x86.Or, x86.Quad, turnChunks, frame.At(chunksOffset))
		t.Do(x86.Load, x86.Quad, x86.AX, frame.At(usedLanesOffset))
		t.Do(x86.Or, x86.Quad, x86.AX, frame.At(arrivedLanesOffset))
		t.Do(x86.Or, x86.Quad, x86.AX, frame.At(remainingOffset))
		t.Do(x86.Compare, x86.Quad, x86.AX, frame.At(remainingOffset))
		t.JumpIf(x86.NotEqual, otherwise)
		t.Immediate(x86.Compare, x86.Quad, frame.At(arrivedLanesOffset), 0)
		t.JumpIf(x86.Equal, t.outOfLine(func() { // the arrival of a wave that has not ended has been announced, or is of no lane
			t.compareState(Ended)
			t.JumpIf(x86.NotEqual, otherwise)
			t.Do(x86.LoadByte, x86.Long, x86.CX, frame.At(wroteOffset))
			t.Do(x86.Or, x86.Long, departed, x86.CX.Direct())
			t.Jump(skip)
		}))
		t.compareState(Ended)
		t.JumpIf(x86.Equal, otherwise)
		t.Do(x86.Test, x86.Long, turnBarrier, turnBarrier.Direct())
		t.Do(x86.MoveIf(x86.Equal), x86.Long, turnBarrier, frame.At(barrierOffset))
		t.Do(x86.Compare, x86.Long, turnBarrier, frame.At(barrierOffset))
		t.JumpIf(x86.NotEqual, otherwise)
	})
	t.Do(x86.Multiply, x86.Long, departed, turnBarrier.Direct())
	t.Do(x86.Test, x86.Long, departed, departed.Direct())
	t.JumpIf(x86.NotEqual, otherwise)
}

// requireNoAttention also requires room for the opening's record. At a workgroup's end, only withheld records can need attention.
func (t *translator) requireNoAttention(otherwise x86.Label) {
	opens, done := t.NewLabel(), t.NewLabel()
	t.Do(x86.Test, x86.Long, turnBarrier, turnBarrier.Direct())
	t.JumpIf(x86.NotEqual, opens)
	t.Do(x86.Load, x86.Quad, x86.AX, withheldOffset.in(team, nextInJournal))
	t.Do(x86.Compare, x86.Quad, x86.AX, withheldOffset.in(team, firstInJournal))
	t.JumpIf(x86.Equal, done)
	t.Bind(opens)
	t.CompareByte(team.At(attentionOffset), 0)
	t.JumpIf(x86.NotEqual, otherwise)
	t.Do(x86.Load, x86.Quad, x86.AX, journalOffset.in(team, nextInJournal))
	t.Do(x86.Compare, x86.Quad, x86.AX, journalOffset.in(team, limitInJournal))
	t.JumpIf(x86.AboveOrEqual, otherwise)
	t.Bind(done)
}

// eachChunk loops over turnChunks, with the place of each one's bits in chunkPlace. It uses CX and DX.
func (t *translator) eachChunk(body func()) {
	const left, chunk = x86.DX, x86.CX
	t.Do(x86.Load, x86.Quad, left, turnChunks.Direct())
	top, next := t.Here(), t.NewLabel()
	t.Do(x86.TrailingZeros, x86.Quad, chunk, left.Direct())
	alias := t.Here()
	t.Do(x86.Compare, x86.Quad, chunk, team.At(lastChunkOffset))
	t.JumpIf(x86.Above, next)
	t.Do(x86.Load, x86.Long, chunkPlace, chunk.Direct())
	t.Shift(x86.Left, x86.Long, chunkPlace, log2(uint(chunkWidth)))
	body()
	t.Immediate(x86.Add, x86.Long, chunk.Direct(), 64)
	t.Jump(alias)
	t.Bind(next)
	t.ClearLowestBit(left)
	t.JumpIf(x86.NotEqual, top)
}

func chunkOf(owner x86.Reg, row int) x86.Operand { return owner.At(row).Indexed(chunkPlace, 1) }

func (t *translator) onChunks(op x86.VectorOp, result, first x86.Vec, second x86.Operand) {
	t.Vector(op, chunkWidth, result, first, second, x86.NoImmediate)
}

// requireUnshared is Team.SharesLDS.
func (t *translator) requireUnshared(otherwise x86.Label) {
	const used, stored, ownUsed, ownStored, shared, both x86.Vec = 0, 1, 2, 3, 4, 5
	t.onChunks(x86.PXOR, shared, shared, shared.Direct())
	t.eachChunk(func() {
		t.onChunks(x86.PXOR, used, used, used.Direct())
		t.LoadVector(chunkWidth, stored, chunkOf(team, watchedOffset))
		t.eachWave(func(x86.Label) {
			t.LoadVector(chunkWidth, ownStored, chunkOf(frame, storedOffset))
			t.onChunks(x86.POR, ownUsed, ownStored, chunkOf(frame, loadedOffset))
			for _, pair := range [...][2]x86.Vec{{ownUsed, stored}, {ownStored, used}} {
				t.onChunks(x86.PAND, both, pair[0], pair[1].Direct())
				t.onChunks(x86.POR, shared, shared, both.Direct())
			}
			t.onChunks(x86.POR, used, used, ownUsed.Direct())
			t.onChunks(x86.POR, stored, stored, ownStored.Direct())
		})
	})
	t.TestVector(chunkWidth, shared)
	t.JumpIf(x86.NotEqual, otherwise)
}

// clearRows is that part of Team.EndTurn.
func (t *translator) clearRows() {
	const zeros, written x86.Vec = 0, 1
	t.onChunks(x86.PXOR, zeros, zeros, zeros.Direct())
	t.eachChunk(func() {
		t.LoadVector(chunkWidth, written, chunkOf(team, writtenOffset))
		t.eachWave(func(x86.Label) {
			t.onChunks(x86.POR, written, written, chunkOf(frame, storedOffset))
			t.StoreVector(chunkWidth, chunkOf(frame, storedOffset), zeros)
			t.StoreVector(chunkWidth, chunkOf(frame, loadedOffset), zeros)
		})
		t.StoreVector(chunkWidth, chunkOf(team, writtenOffset), written)
	})
}

// clearConduct first notes lanes that are missing from a barrier for the first time.
func (t *translator) clearConduct() {
	const zeros x86.Vec = 0
	t.onChunks(x86.PXOR, zeros, zeros, zeros.Direct())
	t.eachWave(func(x86.Label) {
		noted := t.NewLabel()
		t.Do(x86.Load, x86.Quad, x86.AX, frame.At(arrivedLanesOffset))
		t.Do(x86.Test, x86.Quad, x86.AX, x86.AX.Direct())
		t.JumpIf(x86.Equal, noted)
		t.Do(x86.Compare, x86.Quad, x86.AX, frame.At(remainingOffset))
		t.JumpIf(x86.NotEqual, t.outOfLine(func() {
			t.Immediate(x86.Compare, x86.Long, frame.At(skippedOffset), 0)
			t.JumpIf(x86.NotEqual, noted)
			t.Do(x86.Store, x86.Long, turnBarrier, frame.At(skippedOffset))
			t.Do(x86.Store, x86.Quad, x86.AX, frame.At(remainingOffset))
			t.StoreImmediateByte(team.At(absencesOffset), 1)
			t.Jump(noted)
		}))
		t.Bind(noted)
		t.StoreVector(x86.Width(unsafe.Sizeof(Conduct{})), frame.At(int(conductOffset)), zeros)
	})
}

// resetScreen is for the start of a workgroup.
func (t *translator) resetScreen() {
	const zeros x86.Vec = 0
	done := t.NewLabel()
	t.Immediate(x86.Compare, x86.Quad, withheldOffset.in(team, limitInJournal), 0)
	t.JumpIf(x86.Equal, done)
	t.StoreImmediateByte(team.At(attentionOffset), 0)
	t.onChunks(x86.PXOR, zeros, zeros, zeros.Direct())
	t.Do(x86.Load, x86.Quad, chunkPlace, team.At(lastChunkOffset))
	t.Shift(x86.Left, x86.Long, chunkPlace, log2(uint(chunkWidth)))
	top := t.Here()
	t.StoreVector(chunkWidth, chunkOf(team, writtenOffset), zeros)
	t.Immediate(x86.Sub, x86.Long, chunkPlace.Direct(), int32(chunkWidth))
	t.JumpIf(x86.Above, top)
	t.CompareByte(team.At(absencesOffset), 0)
	t.JumpIf(x86.Equal, done)
	t.StoreImmediateByte(team.At(absencesOffset), 0)
	t.eachWave(func(x86.Label) {
		t.Do(x86.Load, x86.Quad, x86.AX, frame.At(ownLanesOffset))
		t.Do(x86.Store, x86.Quad, x86.AX, frame.At(remainingOffset))
		t.StoreImmediate(x86.Long, frame.At(skippedOffset), 0)
	})
	t.Bind(done)
}
