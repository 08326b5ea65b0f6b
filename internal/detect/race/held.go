package race

import (
	"math"

	"github.com/hsasan/hsasan/internal/gpuevent"
)

// In most turns, no dword of LDS is used by one wave and written by another. So the records of a turn's accesses to LDS are
// held, and a screen looks for that at its end. Only if it finds any, or the turn does more than records show, are they judged.

// batch is records, of which only those of LDS count, with their values.
type batch struct {
	records []gpuevent.Record
	values  []byte
}

// heldTurn is the accesses to LDS that have not been judged.
type heldTurn struct {
	gpuevent.Expander
	earlier batch // copied from journals that are gone
	latest  batch // those that follow, in the journal that is being read
	writers waveSet
	// released says that some of the turn's have been judged, and so the rest must be.
	released bool
	screen   screen
}

// hold keeps the end of a journal.
func (o *observer) hold(b batch) {
	const mostRecords, mostValues = 1 << 14, math.MaxUint16 * gpuevent.ValueUnit / 4
	h := &o.held
	if h.released || o.lds.off || len(h.earlier.records) > mostRecords || len(h.earlier.values) > mostValues {
		h.latest = b
		o.release()
		return
	}
	for i := range b.records {
		switch r := &b.records[i]; r.Kind {
		case gpuevent.LDSLoad:
			h.earlier.records = append(h.earlier.records, *r)
		case gpuevent.LDSStore, gpuevent.LDSUpdate:
			h.earlier.records = append(h.earlier.records, *r)
			h.earlier.records[len(h.earlier.records)-1].Values = uint16(len(h.earlier.values) / gpuevent.ValueUnit)
			h.earlier.values = append(h.earlier.values, r.AllValues(b.values)...)
		default:
		}
	}
}

// release judges what is held.
func (o *observer) release() {
	h := &o.held
	if len(h.earlier.records)+len(h.latest.records) > 0 {
		o.judge(&h.earlier)
		o.judge(&h.latest)
		h.drop()
		o.screened.candidate = nil
	}
	h.released = true
}

func (o *observer) judge(b *batch) {
	s := &o.lds
	for i := 0; i < len(b.records) && !s.off; i++ {
		switch r := &b.records[i]; r.Kind {
		case gpuevent.LDSLoad:
			o.logLoad(s, o.siteOf(o.held.Expander, r), r.Placement, int(r.Wave))
		case gpuevent.LDSStore:
			o.recallStore(s, r, b.values)
		case gpuevent.LDSUpdate:
			s.shadow.release()
			o.judgeAccess(s, o.siteOf(o.held.Expander, r), (&gpuevent.Journal{Values: b.values, Expander: o.held.Expander}).Access(r))
		default:
		}
	}
	s.shadow.release()
	o.boundLog(s)
}

func (h *heldTurn) drop() {
	h.earlier.records, h.earlier.values, h.latest.records = h.earlier.records[:0], h.earlier.values[:0], nil
	h.writers, h.released = 0, false
}

// screenTurn is for a turn's end. What a wave wrote before it ended matters in later turns, which the screen cannot tell.
func (o *observer) screenTurn(hasDepartures bool) {
	h := &o.held
	if !o.lds.off && (h.released || hasDepartures || h.writers != 0 && !h.screen.passes(&h.earlier, &h.latest, h.writers)) {
		o.release()
	}
	h.drop()
}
