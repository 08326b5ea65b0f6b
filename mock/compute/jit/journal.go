package jit

import (
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// With Watch.Journals, an observed access appends a gpuevent.Record to one of its team's journals and goes on. That is
// done by a twin of its shape's routine, which knows the pattern, or else as journal_scattered.go has it.

const (
	recordBytes = int(unsafe.Sizeof(gpuevent.Record{}))

	nextInJournal        = int(unsafe.Offsetof(journal{}.next))
	usualInJournal       = int(unsafe.Offsetof(journal{}.usual))
	limitInJournal       = int(unsafe.Offsetof(journal{}.limit))
	firstInJournal       = int(unsafe.Offsetof(journal{}.first))
	valuesInJournal      = int(unsafe.Offsetof(journal{}.values))
	valuesUsedInJournal  = int(unsafe.Offsetof(journal{}.valuesUsed))
	valuesLimitInJournal = int(unsafe.Offsetof(journal{}.valuesLimit))

	patternInRecord   = int(unsafe.Offsetof(gpuevent.Record{}.Pattern))
	baseInRecord      = int(unsafe.Offsetof(gpuevent.Record{}.Base))
	activeInRecord    = int(unsafe.Offsetof(gpuevent.Record{}.Active))
	operationInRecord = int(unsafe.Offsetof(gpuevent.Record{}.Operation))
	valuesInRecord    = int(unsafe.Offsetof(gpuevent.Record{}.Values))
	waveInRecord      = int(unsafe.Offsetof(gpuevent.Record{}.Wave))
	kindInRecord      = int(unsafe.Offsetof(gpuevent.Record{}.Kind))
)

// journalPlace is where one is in a Team.
type journalPlace int

const (
	journalOffset  = journalPlace(unsafe.Offsetof(Team{}.journal))
	withheldOffset = journalPlace(unsafe.Offsetof(Team{}.withheld))
)

func journalOf(space gpuevent.Space) journalPlace {
	if space == gpuevent.LDS {
		return withheldOffset
	}
	return journalOffset
}

func (p journalPlace) in(team x86.Reg, field int) x86.Operand { return team.At(int(p) + field) }

// OperationOf returns which instruction a record is of, and which part of it.
func OperationOf(r *gpuevent.Record) (index, part int) {
	return int(r.Operation / 2), int(r.Operation % 2)
}

func (t *translator) canJournal(i int, access isa.Access) bool {
	in := t.code[i].Inst
	switch {
	case !t.Watch.Journals || in.Encoding == isa.Scratch:
		return false
	case access.Direction == isa.Update:
		return routineFor(in, access, access.Parts[0]).canJournalScattered()
	case in.Scope() != isa.ScopeNone || in.BypassesCache():
		return false
	}
	return access.Direction == isa.Load || access.Half != isa.Word1
}

// requireRoom is for the start of a routine. It leaves the Team in CX, and uses AX.
func (t *translator) requireRoom(j journalPlace, forValues bool) {
	full := t.outOfLine(func() { t.leaveRoutine(Interrupted) })
	t.Do(x86.Load, x86.Quad, x86.CX, frame.At(teamOffset))
	t.Do(x86.Load, x86.Quad, x86.AX, j.in(x86.CX, nextInJournal))
	t.Do(x86.Compare, x86.Quad, x86.AX, j.in(x86.CX, limitInJournal))
	if t.JumpIf(x86.AboveOrEqual, full); forValues {
		t.Do(x86.Load, x86.Quad, x86.AX, j.in(x86.CX, valuesUsedInJournal))
		t.Do(x86.Compare, x86.Quad, x86.AX, j.in(x86.CX, valuesLimitInJournal))
		t.JumpIf(x86.Above, full)
	}
}

// record points at the one that is being written.
const record = x86.BX

// takeRecord needs the Team in a register, and uses AX.
func (t *translator) takeRecord(team x86.Reg, j journalPlace) {
	t.Do(x86.Load, x86.Quad, record, j.in(team, nextInJournal))
	t.Do(x86.LoadAddress, x86.Quad, x86.AX, record.At(recordBytes))
	t.Do(x86.Store, x86.Quad, x86.AX, j.in(team, nextInJournal))
}

// beginRecord is for a part of the instruction in resumeAt. It needs the Team in CX, and uses AX.
func (t *translator) beginRecord(kind gpuevent.Kind, part int) {
	t.takeRecord(x86.CX, journalOf(kind.Space()))
	t.withExec(x86.Load, x86.AX)
	if t.Do(x86.Store, x86.Quad, x86.AX, record.At(activeInRecord)); kind.Space() == gpuevent.LDS {
		t.Do(x86.Or.Reversed(), x86.Quad, x86.AX, frame.At(usedLanesOffset))
	}
	t.Do(x86.LoadAddress, x86.Long, x86.AX, resumeAt.At(part).Indexed(resumeAt, 1))
	t.Do(x86.Or, x86.Quad, x86.AX, frame.At(int(unsafe.Offsetof(turn{}.role))))
	if t.Do(x86.Store, x86.Quad, x86.AX, record.At(operationInRecord)); kind != 0 {
		t.StoreImmediateByte(record.At(kindInRecord), byte(kind))
	}
}

// scalarLoads identifies the routine that journals those of a size.
type scalarLoads struct{ size uint32 }

// journalScalarLoad is for one whose bytes end at base. It counts as the first active lane's.
func (t *translator) journalScalarLoad(i int, size uint32) {
	t.Set(resumeAt, uint64(i))
	t.call(t.addressOf(scalarLoads{size}, "journaling", func(t *translator) {
		t.requireRoom(journalOffset, false)
		t.beginRecord(gpuevent.GlobalLoad, 0)
		t.recordPattern(gpuevent.NewPattern(new(alu.Lanes), 1<<t.WaveSize-1, size))
		t.withExec(x86.TrailingZeros, x86.CX)
		t.Set(x86.AX, 1)
		t.ShiftByCX(x86.Left, t.maskSize(), x86.AX)
		t.Do(x86.Store, x86.Quad, x86.AX, record.At(activeInRecord))
		t.Do(x86.LoadAddress, x86.Quad, x86.AX, base.At(-int(size)))
		t.Do(x86.Store, x86.Quad, x86.AX, record.At(baseInRecord))
		t.Return()
	}))
}

// recordPattern uses AX. A routine has only one.
func (t *translator) recordPattern(p *gpuevent.Pattern) {
	t.pattern = p
	patternsMade.Add(1)
	t.Set(x86.AX, uint64(address(p)))
	t.Do(x86.Store, x86.Quad, x86.AX, record.At(patternInRecord))
}

// unjournaled identifies the routine that pauses, in place of one that journals.
type unjournaled struct{}

func (t *translator) leaveRoutine(reason Exit) {
	t.Pop(returnTo)
	t.setExit(reason)
	t.Return()
}

// journalForTeam is for the scheduler, and does nothing unless the team keeps one of its journals. There is room.
func (t *translator) journalForTeam(kind gpuevent.Kind, ifKept journalPlace) {
	done := t.NewLabel()
	t.Immediate(x86.Compare, x86.Quad, ifKept.in(team, limitInJournal), 0)
	t.JumpIf(x86.Equal, done)
	t.takeRecord(team, journalOffset)
	for field := 0; field < recordBytes; field += 8 {
		t.StoreImmediate(x86.Quad, record.At(field), 0)
	}
	t.StoreImmediateByte(record.At(kindInRecord), byte(kind))
	t.Bind(done)
}

// jumpIfJournalIsDue is for the scheduler too.
func (t *translator) jumpIfJournalIsDue(to x86.Label) {
	t.Do(x86.Load, x86.Quad, x86.AX, journalOffset.in(team, nextInJournal))
	t.Do(x86.Compare, x86.Quad, x86.AX, journalOffset.in(team, usualInJournal))
	t.JumpIf(x86.Above, to)
	t.Immediate(x86.Compare, x86.Quad, journalOffset.in(team, valuesUsedInJournal), usualValues)
	t.JumpIf(x86.Above, to)
}

func (s *shape) space() gpuevent.Space {
	if s.isInLDS() {
		return gpuevent.LDS
	}
	return gpuevent.Global
}

// journalAccess is for a shape's routine that has found where its memory is.
func (t *translator) journalAccess(s *shape) {
	kind, toHost := gpuevent.GlobalLoad, span.At(spanToHost)
	if s.isInLDS() {
		kind, toHost = gpuevent.LDSLoad, frame.At(ldsOffset+segmentHost)
	}
	if s.direction == isa.Store {
		kind++
	}
	pattern := s.pattern(t.WaveSize)
	parts := []struct{ data, host x86.Reg }{{data, host}, {secondData, secondBase}}
	if !s.paired {
		parts = parts[:1]
	}
	for n, part := range parts {
		t.Do(x86.Load, x86.Quad, x86.CX, frame.At(teamOffset))
		t.beginRecord(kind, n)
		t.recordPattern(pattern)
		t.Do(x86.Load, x86.Quad, x86.AX, part.host.Direct())
		t.Do(x86.Sub, x86.Quad, x86.AX, toHost)
		if t.Do(x86.Store, x86.Quad, x86.AX, record.At(baseInRecord)); s.direction == isa.Store {
			t.journalValues(s, part.data, part.host)
		}
		if s.isInLDS() {
			t.noteShape(s, pattern, part.host)
		}
	}
}

func (s *shape) pattern(waveSize int) *gpuevent.Pattern {
	var offsets alu.Lanes
	lanes := s.lanes
	for lane, distance := range s.distances {
		if offsets[lane] = uint32(distance); lanes == 0 {
			offsets[lane] = 4 * uint32(lane)
		}
	}
	if lanes == 0 {
		lanes = 1<<waveSize - 1
	}
	return gpuevent.NewPattern(&offsets, lanes, uint32(s.size))
}

// reserveValues points a register at room for the record's values. It needs the Team in CX, and uses AX.
func (t *translator) reserveValues(j journalPlace, values x86.Reg, size int) {
	t.Do(x86.Load, x86.Quad, values, j.in(x86.CX, valuesUsedInJournal))
	t.Immediate(x86.Add, x86.Quad, j.in(x86.CX, valuesUsedInJournal), int32(size))
	t.Do(x86.Load, x86.Long, x86.AX, values.Direct())
	t.Shift(x86.Right, x86.Long, x86.AX, log2(gpuevent.ValueUnit))
	t.Do(x86.Store, x86.Word, x86.AX, record.At(valuesInRecord))
	t.Do(x86.Add, x86.Quad, values, j.in(x86.CX, valuesInJournal))
}

// journalValues adds what a store replaces, and then what it stores. It needs the Team in CX.
func (t *translator) journalValues(s *shape, data, host x86.Reg) {
	const values, loaded = offsets, link // neither is needed any more
	size := alu.WaveSize * s.size
	t.reserveValues(journalOf(s.space()), values, 2*size)

	load := *s
	load.direction, load.half = isa.Load, isa.Whole
	joinLanes := func(from x86.Reg, to int) {
		if s.size == 12 {
			t.joinTriples(from, values.At(to))
			return
		}
		t.straight(func(b *builder) {
			for lane := 0; lane < t.WaveSize; lane += int(t.width / 4) {
				b.storeAdjacent(s.routine, from.At(4*lane), values.At(to+lane*s.size))
			}
		})
	}
	switch {
	case s.lanes == 0 && s.isInLDS():
		t.copyBytes(values.At(0), host.At(0), t.waveBytes()) // LDS has margins wherever there is a journal
	case s.size == 4:
		t.moveShape(&load, values, host)
	default:
		t.Do(x86.LoadAddress, x86.Quad, loaded, frame.At(factorsOffset))
		t.moveShape(&load, loaded, host)
		joinLanes(loaded, 0)
	}
	joinLanes(data, size)
}

// joinTriples lays three registers out lane by lane. It uses AX, BX and CX.
func (t *translator) joinTriples(registers x86.Reg, to x86.Operand) {
	const lane, next = x86.CX, x86.BX
	t.Do(x86.LoadAddress, x86.Quad, next, to)
	t.Set(lane, 0)
	top := t.Here()
	for n := range 3 {
		t.Do(x86.Load, x86.Long, x86.AX, registers.At(n*lanesBytes).Indexed(lane, 4))
		t.Do(x86.Store, x86.Long, x86.AX, next.At(4*n))
	}
	t.Immediate(x86.Add, x86.Quad, next.Direct(), 12)
	t.Immediate(x86.Add, x86.Long, lane.Direct(), 1)
	t.Immediate(x86.Compare, x86.Long, lane.Direct(), int32(t.WaveSize))
	t.JumpIf(x86.Below, top)
}
