package jit

import (
	"sync/atomic"
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
)

const (
	// The code stops between two workgroups once it has used this much, so as to stay in the CPU's nearer caches.
	usualRecords = 512
	usualValues  = 64 << 10
	// A journal has room for some multiple of a quarter of that. It grows, since whole workgroups and turns are read fastest.
	unitRecords, unitValues = usualRecords / 4, usualValues / 4
	leastRoom, mostRoom     = 2, 128
	// What may be added once a test has found room: an access of two parts, and the next workgroup's beginning.
	spareRecords = 3
	spareValues  = 2 * (mostRegisters*lanesBytes + gpuevent.ScatterBytes)
)

// journal is memory of a Team's that translated code writes records to.
type journal struct {
	next, usual, limit      uintptr // next and limit are 0 if it is not kept
	first, values           uintptr
	valuesUsed, valuesLimit uint64
	room                    int
	records, contents       []uint64 // hidden from the garbage collector, as the patterns of old records may be gone
}

// patternsMade orders the making of a pattern before its reading by another worker. The routine's address does
// so too, but only translated code loads that, which Go's race detector cannot see.
var patternsMade atomic.Uint64

// resize keeps what has been recorded.
func (j *journal) resize(room int) {
	records, contents := make([]uint64, room*unitRecords*recordBytes/8), make([]uint64, (room*unitValues+spareValues)/8)
	copy(records, j.records)
	copy(contents, j.contents)
	j.room, j.records, j.contents, j.valuesLimit = room, records, contents, uint64(room*unitValues)
	j.next += address(&records[0]) - j.first
	j.first, j.values = address(&records[0]), address(&contents[0])
	j.setLimits()
}

func (j *journal) setLimits() {
	j.limit = j.first + uintptr((j.room*unitRecords-spareRecords)*recordBytes)
	j.usual = min(j.first+uintptr(usualRecords*recordBytes), j.limit)
}

func (j *journal) keep() {
	if j.records == nil {
		j.resize(leastRoom)
	}
	j.setLimits()
	j.next, j.valuesUsed = j.first, 0
}

func (j *journal) drop() { j.next, j.limit, j.valuesUsed = 0, 0, 0 }

func (j *journal) isEmpty() bool { return j.next <= j.first }

func (j *journal) isFull() bool {
	return !j.isEmpty() && (j.next >= j.limit || j.valuesUsed > j.valuesLimit)
}

// grow reports whether it could.
func (j *journal) grow() bool {
	if j.room == mostRoom {
		return false
	}
	j.resize(2 * j.room)
	return true
}

func (j *journal) look() (records []gpuevent.Record, values []byte) {
	if j.isEmpty() {
		return nil, nil
	}
	patternsMade.Load()
	records = unsafe.Slice((*gpuevent.Record)(unsafe.Pointer(&j.records[0])), int(j.next-j.first)/recordBytes)
	return records, unsafe.Slice((*byte)(unsafe.Pointer(&j.contents[0])), j.valuesUsed)
}

func (j *journal) take() (records []gpuevent.Record, values []byte) {
	if records, values = j.look(); records != nil {
		j.next, j.valuesUsed = j.first, 0
	}
	return records, values
}

// KeepJournal is needed before code that journals is run.
func (t *Team) KeepJournal() { t.journal.keep() }

// HasJournal reports whether it has been called.
func (t *Team) HasJournal() bool { return t.journal.limit != 0 }

// DropJournal undoes that, and StartScreening.
func (t *Team) DropJournal() {
	t.journal.drop()
	t.withheld.drop()
}

// TakeJournal returns what has been recorded since the last call, less the accesses to LDS. It is valid until the code runs again.
func (t *Team) TakeJournal() (records []gpuevent.Record, values []byte) {
	if t.journal.isFull() && t.Remaining > 0 {
		t.journal.grow()
	}
	return t.journal.take()
}

// CloseJournal follows the last workgroup's records with a gpuevent.Begins, as the others' are.
func (t *Team) CloseJournal() {
	j := &t.journal
	j.next += uintptr(recordBytes)
	records, _ := j.look()
	*(*[recordBytes]byte)(unsafe.Pointer(&records[len(records)-1])) = [recordBytes]byte{kindInRecord: byte(gpuevent.Begins)}
}

// IsRead reports whether TakeJournal would return nothing.
func (t *Team) IsRead() bool { return t.journal.isEmpty() }

// TakeWithheld is TakeJournal for the present turn's accesses to LDS.
func (t *Team) TakeWithheld() (records []gpuevent.Record, values []byte) {
	if t.Attention&hasUpdates != 0 { // which the screen knows only by their records
		t.Attention |= HasUnrecorded
	}
	return t.withheld.take()
}

// CanWithhold makes room for more of those, if need be. Otherwise they must be taken.
func (t *Team) CanWithhold() bool { return !t.withheld.isFull() || t.withheld.grow() }
