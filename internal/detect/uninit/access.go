package uninit

import (
	"math/bits"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// space is global memory, a workgroup's LDS, or a wave's scratch.
type space interface {
	// suspects returns the lanes of an access that may find anything undefined.
	suspects(a *gpuevent.Access) uint64
	// unwritten returns the bytes of a lane that have never been written. They hold the pattern on return.
	unwritten(a *gpuevent.Access, lane int) byteSet
	// kept returns the taint that stores have left in up to four bytes.
	kept(addr Address, size uint32, lane int) taint
	// define says that some lanes of an access store, and that no bit of it is undefined unless keep follows.
	define(a *gpuevent.Access, lanes uint64)
	// keep says that up to four bytes have a taint, and what they will hold.
	keep(addr Address, lane int, t taint, data uint32)
}

// Access implements gpuevent.Observer.
func (o *observer) Access(a *gpuevent.Access) {
	if len(o.waves[a.Number].cargoes) > 0 {
		o.waveOf(a).unpack()
	}
	o.scrubStale()
	var in space
	switch a.Space {
	case gpuevent.Global:
		in = &o.global
	case gpuevent.LDS:
		in = &o.lds
	default:
		in = &o.waves[a.Wave.Number()].scratch
	}
	switch a.Direction {
	case isa.Load:
		if lanes := in.suspects(a); lanes != 0 && !o.tool.spent.has(a) {
			o.waveOf(a).load(a, in, lanes)
		}
	case isa.Store:
		if in.define(a, a.Lanes); o.traced > 0 {
			o.waveOf(a).store(a, in, a.Lanes)
		}
	default:
		if lanes := in.suspects(a); lanes != 0 || o.traced > 0 {
			o.waveOf(a).update(a, in, lanes)
		}
	}
}

func (o *observer) waveOf(a *gpuevent.Access) *wave {
	w := o.waves[a.Wave.Number()]
	w.Wave, w.state = a.Wave, a.Wave.State()
	return w
}

// reading is one access's look at memory.
type reading struct {
	*gpuevent.Access
	w    *wave
	in   space
	load *load // made once a lane finds unwritten bytes

	guesses []*load // of a compare-and-swap
}

// dwords holds the taints of one lane's part of an access.
type dwords [16]taint

// read reports whether a lane finds anything undefined.
func (r *reading) read(lane int, into *dwords) (found bool) {
	addr, unwritten := r.Address(lane), r.in.unwritten(r.Access, lane)
	if unwritten != 0 {
		if r.load == nil {
			r.load = r.w.newLoad(r.Access)
		}
		r.load.lanes |= 1 << lane
		r.load.addresses[lane], r.load.skipped[lane] = addr, uint8(lowest(uint64(unwritten)))
	}
	for offset := uint32(0); offset < r.Size; offset += 4 {
		fresh := taint{load: r.load, lane: uint8(lane)}.with((unwritten >> offset).bits())
		into[offset/4] = fresh.join(r.in.kept(addr+Address(offset), min(r.Size-offset, 4), lane))
		found = found || into[offset/4].bits != 0
	}
	return found
}

func (w *wave) newLoad(a *gpuevent.Access) *load {
	return &load{
		launch: w.tool.launch, site: w.Site(0), calls: a.Calls, groupSize: w.group.Size, firstItem: uint32(a.Number * w.group.WaveSize),
		space: a.Space, size: a.Size, isPoll: w.Inst().BypassesCache(), isMessage: w.global.isMessage(a),
	}
}

func (w *wave) load(a *gpuevent.Access, in space, lanes uint64) {
	r := reading{Access: a, w: w, in: in}
	var found dwords
	for lane := range alu.EachLane(w.loadWhole(&r, lanes)) {
		if r.read(lane, &found) {
			w.deliver(a, lane, &found)
		}
	}
}

// deliver sends what a lane has read on its way to the registers.
func (w *wave) deliver(a *gpuevent.Access, lane int, found *dwords) {
	w.trace(a.Wave, true)
	for n, t := range found[:(a.Size+3)/4] {
		if t.bits == 0 {
			continue
		}
		extended := value{undefined: uint64(t.bits)}.field(0, 8*uint64(min(a.Size, 4)), a.Signed)
		coming := arrival{taint: t.with(uint32(extended.undefined) << a.Half.Field().Shift & fieldBits(a.Half)), to: &a.Result, n: uint16(n), lane: lane}
		if a.Space == gpuevent.Global && a.Size >= 4 {
			coming.checked, coming.expected = t.bits, bits.RotateLeft32(uint32(w.tool.memory.pattern), -8*int(a.Address(lane)%4))
		}
		switch {
		case a.Wave.Inst().ToLDS:
			w.transit.put(lane, coming.taint)
		case a.Transposes:
			w.deliverTransposed(a.Wave.Inst().Transposition(), coming)
		case a.Result.Kind != isa.Absent:
			w.arriving = append(w.arriving, coming)
		}
	}
}

// deliverTransposed sends each element of a dword to the lane that gets it.
func (w *wave) deliverTransposed(t isa.Transposition, dword arrival) {
	for from := 0; from < 32; from += t.Bits {
		lane, to := t.Destination(dword.lane, (32*int(dword.n)+from)/t.Bits)
		moved := func(bits uint32) uint32 { return bits >> from & (1<<t.Bits - 1) << (to % 32) }
		if undefined := moved(dword.bits); undefined != 0 {
			w.arriving = append(w.arriving, arrival{
				taint: dword.with(undefined), to: dword.to, n: uint16(to / 32), lane: lane,
				checked: moved(dword.checked), expected: moved(dword.expected),
			})
		}
	}
}

// store follows a space's define.
func (w *wave) store(a *gpuevent.Access, in space, lanes uint64) {
	if !w.isTraced {
		return
	}
	if a.Space == gpuevent.Global && w.suspects(&a.Value) != 0 {
		w.global.forgetQuiet(w)
	}
	if a.Wave.Inst().ToLDS {
		for lane := range alu.EachLane(lanes & w.transit.lanes) {
			in.keep(a.Address(lane), lane, w.transit.taints[lane], 0)
		}
		w.transit.lanes = 0
		return
	}
	var first taint
	var computed uint64
	shift, sizeBits := a.Half.Field().Shift, firstBytes(min(a.Size, 4)).bits()
	if lanes &= w.suspects(&a.Value); lanes != 0 && a.Direction == isa.Store {
		lanes = w.storeWhole(a, lanes)
	}
	for lane := range alu.EachLane(lanes) {
		addr := a.Address(lane)
		for n := range uint16(a.Size+3) / 4 {
			t := w.get(&a.Value, n, lane)
			switch t = t.with(t.bits >> shift & sizeBits); {
			case t.bits == 0:
			case !t.computed || a.Space != gpuevent.Global:
				in.keep(addr+4*Address(n), lane, t, w.valueOf(&a.Value, n, lane)>>shift)
			case addr < gpuevent.StackWindow:
				first, computed = t.join(first), computed|1<<lane
			}
		}
	}
	if w.global.flush(); computed != 0 {
		w.reportStore(first, computed, a.Address(lowest(computed)))
	}
	if a.Wave.Deferral() == gpuevent.Unloading { // so that a loop of copies stops being traced
		w.define(&a.Value, a.Lanes, allBits)
	}
}
