package jit

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// With Watch.Journals, an observed instruction appends a gpuevent.Record to its team's journal and goes on. For an access
// that is done by a twin of its shape's routine, which knows the pattern. One that has no shape may have to pause.

const (
	recordBytes = int(unsafe.Sizeof(gpuevent.Record{}))
	// The code stops between two workgroups once it has used this much, so as to stay in the CPU's first cache.
	usualRecords = 256
	usualValues  = 16 << 10
	// A journal has room for some multiple of that. It grows, since whole workgroups are read fastest.
	leastRoom, mostRoom = 2, 64
	// What may be added once a test has found room: an access of two parts and an opening.
	spareRecords = 3
	spareValues  = 2 * mostRegisters * lanesBytes
)

// journal is the part of a Team that translated code writes to.
type journal struct {
	next, usual, limit      uintptr // next and limit are 0 if there is no journal
	values                  uintptr
	valuesUsed, valuesLimit uint64
	room                    int
	records, contents       []uint64 // hidden from the garbage collector, as the patterns of old records may be gone
}

func (j *journal) resize(room int) {
	j.room, j.valuesLimit = room, uint64(room*usualValues)
	j.records, j.contents = make([]uint64, room*usualRecords*recordBytes/8), make([]uint64, (room*usualValues+spareValues)/8)
}

// patternsMade orders the making of a pattern before its reading by another worker. The routine's address does
// so too, but only translated code loads that, which Go's race detector cannot see.
var patternsMade atomic.Uint64

// KeepJournal is needed before code that journals is run.
func (t *Team) KeepJournal() {
	j := &t.journal
	if j.records == nil {
		j.resize(leastRoom)
	}
	j.next, j.values, j.valuesUsed = address(&j.records[0]), address(&j.contents[0]), 0
	j.usual, j.limit = j.next+uintptr(usualRecords*recordBytes), j.next+uintptr((j.room*usualRecords-spareRecords)*recordBytes)
}

// DropJournal undoes that.
func (t *Team) DropJournal() { t.journal.next, t.journal.limit, t.journal.valuesUsed = 0, 0, 0 }

// TakeJournal returns what has been recorded since the last call. It is valid until the code runs again.
func (t *Team) TakeJournal() (records []gpuevent.Record, values []byte) {
	j := &t.journal
	first := unsafe.Pointer(unsafe.SliceData(j.records))
	if j.next <= uintptr(first) {
		return nil, nil
	}
	patternsMade.Load()
	records = unsafe.Slice((*gpuevent.Record)(first), int(j.next-uintptr(first))/recordBytes)
	values = unsafe.Slice((*byte)(unsafe.Pointer(&j.contents[0])), j.valuesUsed)
	if isFull := j.next >= j.limit || j.valuesUsed > j.valuesLimit; isFull && t.Remaining > 0 && j.room < mostRoom {
		j.resize(2 * j.room)
	}
	t.KeepJournal()
	return records, values
}

const (
	journalOffset     = unsafe.Offsetof(Team{}.journal)
	nextRecordOffset  = int(journalOffset + unsafe.Offsetof(journal{}.next))
	usualOffset       = int(journalOffset + unsafe.Offsetof(journal{}.usual))
	valuesLimitOffset = int(journalOffset + unsafe.Offsetof(journal{}.valuesLimit))
	limitOffset       = int(journalOffset + unsafe.Offsetof(journal{}.limit))
	valuesOffset      = int(journalOffset + unsafe.Offsetof(journal{}.values))
	valuesUsedOffset  = int(journalOffset + unsafe.Offsetof(journal{}.valuesUsed))

	patternInRecord   = int(unsafe.Offsetof(gpuevent.Record{}.Pattern))
	baseInRecord      = int(unsafe.Offsetof(gpuevent.Record{}.Base))
	activeInRecord    = int(unsafe.Offsetof(gpuevent.Record{}.Active))
	operationInRecord = int(unsafe.Offsetof(gpuevent.Record{}.Operation))
	valuesInRecord    = int(unsafe.Offsetof(gpuevent.Record{}.Values))
	waveInRecord      = int(unsafe.Offsetof(gpuevent.Record{}.Wave))
	kindInRecord      = int(unsafe.Offsetof(gpuevent.Record{}.Kind))
)

// OperationOf returns which instruction a record is of, and which part of it.
func OperationOf(r *gpuevent.Record) (index, part int) {
	return int(r.Operation / 2), int(r.Operation % 2)
}

func (t *translator) canJournal(i int, access isa.Access) bool {
	in := t.code[i].Inst
	switch {
	case !t.Watch.Journals || in.Encoding == isa.Scratch || in.Scope() != isa.ScopeNone || in.BypassesCache():
		return false
	case access.Direction == isa.Update:
		return routineFor(in, access, access.Parts[0]).canJournalScattered()
	}
	return access.Direction == isa.Load || access.Half != isa.Word1
}

// requireRoom is for the start of a routine. It leaves the Team in CX, and uses AX.
func (t *translator) requireRoom(forValues bool) {
	full := t.outOfLine(func() { t.leaveRoutine(Interrupted) })
	t.Do(x86.Load, x86.Quad, x86.CX, frame.At(teamOffset))
	t.Do(x86.Load, x86.Quad, x86.AX, x86.CX.At(nextRecordOffset))
	t.Do(x86.Compare, x86.Quad, x86.AX, x86.CX.At(limitOffset))
	if t.JumpIf(x86.AboveOrEqual, full); forValues {
		t.Do(x86.Load, x86.Quad, x86.AX, x86.CX.At(valuesUsedOffset))
		t.Do(x86.Compare, x86.Quad, x86.AX, x86.CX.At(valuesLimitOffset))
		t.JumpIf(x86.Above, full)
	}
}

// record points at the one that is being written.
const record = x86.BX

// beginRecord needs the Team in a register, and uses AX.
func (t *translator) beginRecord(team x86.Reg, kind gpuevent.Kind) {
	t.Do(x86.Load, x86.Quad, record, team.At(nextRecordOffset))
	t.Do(x86.LoadAddress, x86.Quad, x86.AX, record.At(recordBytes))
	t.Do(x86.Store, x86.Quad, x86.AX, team.At(nextRecordOffset))
	t.StoreImmediateByte(record.At(kindInRecord), byte(kind))
}

// recordWave adds who is at a part of the instruction in resumeAt.
func (t *translator) recordWave(part int) {
	t.withExec(x86.Load, x86.AX)
	t.Do(x86.Store, x86.Quad, x86.AX, record.At(activeInRecord))
	t.Do(x86.LoadAddress, x86.Long, x86.AX, resumeAt.At(part).Indexed(resumeAt, 1))
	t.Do(x86.Store, x86.Long, x86.AX, record.At(operationInRecord))
	t.Do(x86.Load, x86.Long, x86.AX, frame.At(int(unsafe.Offsetof(turn{}.number))))
	t.Do(x86.StoreByte, x86.Long, x86.AX, record.At(waveInRecord))
}

func (t *translator) journalEvent(i int, kind gpuevent.Kind) {
	t.Set(resumeAt, uint64(i))
	t.call(t.addressOf(kind, "journaling", func(t *translator) {
		t.requireRoom(false)
		t.beginRecord(x86.CX, kind)
		t.StoreImmediate(x86.Quad, record.At(patternInRecord), 0)
		t.recordWave(0)
		t.Return()
	}))
}

// scalarLoads identifies the routine that journals those of a size.
type scalarLoads struct{ size uint32 }

// journalScalarLoad is for one whose bytes end at base. It counts as the first active lane's.
func (t *translator) journalScalarLoad(i int, size uint32) {
	t.Set(resumeAt, uint64(i))
	t.call(t.addressOf(scalarLoads{size}, "journaling", func(t *translator) {
		t.requireRoom(false)
		t.beginRecord(x86.CX, gpuevent.GlobalLoad)
		t.recordWave(0)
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

// journalForTeam is for the scheduler, which is also that of teams without a journal. The last wave's record has left room.
func (t *translator) journalForTeam(kind gpuevent.Kind) {
	done := t.NewLabel()
	t.Immediate(x86.Compare, x86.Quad, team.At(limitOffset), 0)
	t.JumpIf(x86.Equal, done)
	t.beginRecord(team, kind)
	t.StoreImmediate(x86.Quad, record.At(patternInRecord), 0)
	t.StoreImmediate(x86.Quad, record.At(activeInRecord), 0)
	t.StoreImmediate(x86.Long, record.At(operationInRecord), 0)
	t.StoreImmediateByte(record.At(waveInRecord), 0)
	t.Bind(done)
}

// jumpIfJournalIsDue is for the scheduler too.
func (t *translator) jumpIfJournalIsDue(to x86.Label) {
	t.Do(x86.Load, x86.Quad, x86.AX, team.At(nextRecordOffset))
	t.Do(x86.Compare, x86.Quad, x86.AX, team.At(usualOffset))
	t.JumpIf(x86.Above, to)
	t.Immediate(x86.Compare, x86.Quad, team.At(valuesUsedOffset), usualValues)
	t.JumpIf(x86.Above, to)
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
		t.beginRecord(x86.CX, kind)
		t.recordWave(n)
		t.recordPattern(pattern)
		t.Do(x86.Load, x86.Quad, x86.AX, part.host.Direct())
		t.Do(x86.Sub, x86.Quad, x86.AX, toHost)
		if t.Do(x86.Store, x86.Quad, x86.AX, record.At(baseInRecord)); s.direction == isa.Store {
			t.journalValues(s, part.data, part.host)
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
func (t *translator) reserveValues(values x86.Reg, size int) {
	t.Do(x86.Load, x86.Quad, values, x86.CX.At(valuesUsedOffset))
	t.Immediate(x86.Add, x86.Quad, x86.CX.At(valuesUsedOffset), int32(size))
	t.Do(x86.Load, x86.Long, x86.AX, values.Direct())
	t.Shift(x86.Right, x86.Long, x86.AX, bits.TrailingZeros(gpuevent.ValueUnit))
	t.Do(x86.Store, x86.Word, x86.AX, record.At(valuesInRecord))
	t.Do(x86.Add, x86.Quad, values, x86.CX.At(valuesOffset))
}

// journalValues adds what a store replaces, and then what it stores. It needs the Team in CX.
func (t *translator) journalValues(s *shape, data, host x86.Reg) {
	const values, loaded = offsets, link // neither is needed any more
	size := alu.WaveSize * s.size
	t.reserveValues(values, 2*size)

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
