package compute

import (
	"slices"
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// subscribers are the tools' observers of one workgroup.
type subscribers struct {
	all              []gpuevent.Observer
	accesses         [gpuevent.Scratch + 1][]gpuevent.Observer // by space
	barriers, fences []gpuevent.Observer
	readers          []gpuevent.Observer
	quiet            gpuevent.Observer // until it is one of those
	isScreened       bool              // accesses to LDS may be withheld from the readers
}

func (s *subscribers) add(o gpuevent.Observer, events gpuevent.Events) {
	s.all = append(s.all, o)
	for space := range s.accesses {
		if events&(1<<space) != 0 {
			s.accesses[space] = append(s.accesses[space], o)
		}
	}
	if events&gpuevent.Barriers != 0 {
		s.barriers = append(s.barriers, o)
	}
	if events&gpuevent.Fences != 0 {
		s.fences = append(s.fences, o)
	}
	if events&gpuevent.AllowsJournal != 0 {
		s.readers = append(s.readers, o)
	} else if events&gpuevent.AllowsQuiet != 0 && s.quiet == nil {
		s.quiet = o
	}
}

func (s *subscribers) clear() {
	for _, list := range [...]*[]gpuevent.Observer{&s.all, &s.accesses[0], &s.accesses[1], &s.accesses[2], &s.barriers, &s.fences, &s.readers} {
		for i := range *list {
			(*list)[i] = nil
		}
		*list = (*list)[:0]
	}
	s.quiet, s.isScreened = nil, false
}

// subscriptions is what a dispatch's tools ask of its code.
type subscriptions struct {
	events gpuevent.Events
	watch  jit.Watch
}

func (l *launch) subscribe() (s subscriptions) {
	const quietly = gpuevent.Accesses | gpuevent.AllowsQuiet
	allJournal := true
	for _, tool := range l.Tools {
		events := tool.Subscriptions()
		if s.events |= events; events == quietly && !s.watch.Quiet {
			s.watch.Quiet = true
		} else {
			s.watch.Loud, allJournal = s.watch.Loud|events, allJournal && events&gpuevent.AllowsJournal != 0
		}
	}
	if s.watch.Journals = allJournal && s.watch.Loud != 0; s.watch.Journals {
		s.watch.HasScratch = l.scratchSize > 0
		s.events |= gpuevent.Barriers // the screen needs the arrivals
	}
	s.watch.Defers = s.watch.Quiet && allJournal
	// A kernel whose arguments are preloaded starts with the program's own pointers in registers.
	if count, _ := l.kernel.preload(); count > 0 && s.events&gpuevent.GlobalAccesses != 0 {
		if s.events |= gpuevent.ArgumentLoads; s.watch.Loud&gpuevent.GlobalAccesses != 0 {
			s.watch.Loud |= gpuevent.ArgumentLoads
		}
	}
	return s
}

// announcer tells a workgroup's observers what an instruction is about to do.
type announcer func(w *wave, o *instruction)

// announcerFor returns nil if the instruction makes none of the events.
func announcerFor(o *instruction, events gpuevent.Events) announcer {
	switch in := o.Inst; {
	case in == nil || events == 0:
	case (in.Op == op.Barrier || in.Op == op.BarrierSignal) && events&gpuevent.Barriers != 0:
		return announceArrival
	case in.Op == op.End && events&gpuevent.Barriers != 0:
		return announceExit
	case in.IsWideFence() && events&gpuevent.Fences != 0:
		return announceFence
	case spacesOf(in)&events != 0:
		access, _ := in.Access()
		o.access = &access
		return announcerOf(in, o.access)
	}
	return nil
}

func announceArrival(w *wave, o *instruction) {
	a := &w.group.announced.arrival
	w.introduce(&a.Actor)
	if a.PC, a.Lanes = gpuevent.Address(o.PC), w.Exec(); w.group.subscribers.isScreened && w.noteArrival(a.Lanes) {
		w.group.handOverLDS(false)
	}
	for _, s := range w.group.subscribers.barriers {
		s.Arrive(a)
	}
}

func (w *wave) introduce(a *gpuevent.Actor) {
	const prime = 0x100000001b3
	var hash uint64
	for _, call := range w.calls {
		hash = (hash ^ hash>>29 ^ call.fn.ops[call.index].PC) * prime
	}
	a.Wave, a.Number, a.Calls = observedWave{w}, w.number, hash
}

func announceExit(w *wave, _ *instruction) {
	if !w.group.subscribers.isScreened {
		w.announceExit()
	}
}

func (w *wave) announceExit() {
	for _, s := range w.group.subscribers.barriers {
		s.Exit(observedWave{w})
	}
}

func announceFence(w *wave, _ *instruction) {
	for _, s := range w.group.subscribers.fences {
		s.Fence(observedWave{w})
	}
}

// ignoreArgumentLoads spares the stops at scalar loads whose base is still as the kernel's start had it.
func (fn *function) ignoreArgumentLoads() {
	const userRegisters = 16
	written, reached := make([]uint16, len(fn.ops)), make([]bool, len(fn.ops)) // a bit for each user register
	reached[fn.start] = true
	for pending := []int{fn.start}; len(pending) > 0; {
		i := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		o, after := &fn.ops[i], written[i]
		if o.Inst == nil {
			continue
		}
		_, writes := o.Inst.ScalarUses()
		if after |= uint16(writes[0]); o.Inst.Is(op.ReadsAny) {
			after = 1<<userRegisters - 1
		}
		for _, next := range [...]int{o.Next, o.Target} {
			if next >= 0 && (!reached[next] || after&^written[next] != 0) {
				reached[next], written[next], pending = true, written[next]|after, append(pending, next)
			}
		}
	}
	for i := range fn.ops {
		o := &fn.ops[i]
		if !o.Observed || o.Inst.Encoding != isa.SMEM || o.Inst.Op != op.Load {
			continue
		}
		if base := o.Inst.Operands[isa.Base]; base.Regs == 2 && base.Reg < userRegisters && written[i]>>base.Reg&3 == 0 {
			o.IsOnlyQuiet, o.Observed = true, fn.watch.Quiet
		}
	}
}

func (g *workgroup) beginObserving() {
	g.described = gpuevent.Workgroup{
		Index: g.index, ID: g.id, Size: g.size, Items: g.items(), Waves: len(g.waves), WaveSize: g.waveSize,
		LDS: bytesOf(g.lds)[:g.LDSSize], ScratchSize: g.scratchSize, MayBeQuiet: g.subscriptions.watch.Quiet,
		HasNarrowStores: g.entry.hasNarrowStores,
	}
	if g.subscribers.isScreened = g.subscriptions.watch.Journals; g.subscribers.isScreened {
		g.team.KeepJournal()
		g.beginScreening()
	}
	for _, tool := range g.Tools {
		if observer := tool.Begin(&g.described); observer != nil {
			g.subscribers.add(observer, tool.Subscriptions())
		}
	}
	if g.subscriptions.watch.Quiet {
		g.allowQuiet()
	}
	g.isUnheard = true
}

func (g *workgroup) announceOpening() {
	if g.subscribers.isScreened {
		g.endTurn(true)
	}
	for _, s := range g.subscribers.barriers {
		s.Open()
	}
}

func (g *workgroup) endObserving() {
	if len(g.subscribers.all) == 0 && !g.subscribers.isScreened {
		return
	}
	if g.subscribers.isScreened && g.team.IsRead() { // after a fault, observers may be turns behind
		g.endTurn(false)
	}
	for _, s := range g.subscribers.all {
		s.End()
	}
	g.subscribers.clear()
	for _, w := range g.waves {
		w.tracers = slices.Delete(w.tracers, 0, len(w.tracers))
	}
}

func (w *wave) announce(o *instruction) {
	w.group.isUnheard = false
	for i := len(w.tracers) - 1; i >= 0 && o.Inst != nil; i-- { // backwards, as one may remove itself
		w.tracers[i].Step(observedWave{w})
	}
	if o.Observed {
		o.announce(w, o)
	}
}

// observedWave is what tools see of a wave.
type observedWave struct{ w *wave }

func (v observedWave) Number() int           { return v.w.number }
func (v observedWave) PC() gpuevent.Address  { return gpuevent.Address(v.w.pc()) }
func (v observedWave) Inst() *isa.Inst       { return v.w.op().Inst }
func (v observedWave) State() *alu.Registers { return &v.w.Registers }

func (v observedWave) Site(lane int) gpuevent.Site {
	s := v.w.site(v.w.op(), lane)
	converted := gpuevent.Site{PC: gpuevent.Address(s.PC), Workgroup: s.Workgroup, WorkItem: s.WorkItem}
	for _, caller := range s.Callers {
		converted.Callers = append(converted.Callers, gpuevent.Address(caller))
	}
	return converted
}

func (v observedWave) Scratch() []uint32 { return v.w.scratch.words }

func (v observedWave) Global(addr gpuevent.Address) []byte {
	r, ok := v.w.group.memory.regionAt(uint64(addr))
	if !ok {
		return nil
	}
	return unsafe.Slice((*byte)(hostPointer(uintptr(uint64(addr)+r.ToHost))), r.End-uint64(addr))
}

func (v observedWave) Trace(o gpuevent.Observer, on bool) {
	switch i := slices.Index(v.w.tracers, o); {
	case on && i < 0:
		v.w.tracers = append(v.w.tracers, o)
	case !on && i >= 0:
		v.w.tracers = slices.Delete(v.w.tracers, i, i+1)
	}
}
