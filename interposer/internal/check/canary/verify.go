package canary

import (
	"bytes"
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// Finished implements observe.Completions, and remembers the buffers that the kernel was given.
func (k *Check) Finished(d *work.Dispatch) {
	if k.core.ExactKernels {
		return
	}
	var few [8]heap.Ref
	refs := k.core.Heap.AppendRefs(few[:0], d.Pointers)
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, ref := range refs {
		if g := k.find(ref); g != nil && g.state == armed {
			u := k.usesOf(ref)
			u.touched.add(d.Launch)
			k.relist(u)
		}
	}
}

// Waited implements observe.Waits, and verifies the buffers of the kernels that have finished.
// Reading device memory is slow, so only the part of its canary next to a buffer is read. The rest is left to the free.
func (k *Check) Waited(c call.Call) {
	watch := &k.core.Shared.WatchWaits
	if atomic.LoadUint32(watch)&cabi.WatchCanaries == 0 {
		return
	}
	if k.core.Work.Idle() {
		atomic.AndUint32(watch, ^uint32(cabi.WatchCanaries))
		if !k.core.Work.Idle() { // another thread launched in between
			atomic.OrUint32(watch, cabi.WatchCanaries)
		}
	}
	var few [8]heap.Ref
	refs := few[:0]
	k.mu.Lock()
	for _, u := range k.due {
		if u.mayShowDamage() {
			refs = append(refs, u.ref)
		}
	}
	k.mu.Unlock()
	for _, ref := range refs {
		k.io.Lock()
		f := k.inspect(ref, nil, nearest)
		k.io.Unlock()
		k.report(&c, f)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.due) > 0 { // their own stream's wait is yet to come
		atomic.OrUint32(watch, cabi.WatchCanaries)
	}
}

// Stepped implements observe.Steps, and verifies what one kernel could have hit. While there
// are few buffers that is all of them, which covers pointers that it loaded from memory.
func (k *Check) Stepped(d *work.Dispatch) {
	const few = 1024
	refs := k.core.Heap.AppendRefs(nil, d.Pointers)
	k.mu.Lock()
	if k.armed <= few {
		refs = k.allArmed()
	}
	k.mu.Unlock()
	for _, ref := range refs {
		k.verify(nil, ref, d)
	}
}

// Stopping implements observe.Stopping, and verifies every buffer.
func (k *Check) Stopping(c call.Call) {
	k.mu.Lock()
	refs := k.allArmed()
	k.mu.Unlock()
	for _, ref := range refs {
		k.verify(&c, ref, nil)
	}
}

// Exited implements observe.Exit.
func (k *Check) Exited() {
	if k.core.Options.Verbosity > 0 && !k.core.ExactKernels {
		reads, bytes := k.core.Memory.Traffic()
		launches, arguments := k.core.Work.ArgumentReads()
		k.core.Verdict.Sink.Notice("canaries took %d bytes from device memory in %d reads, and %d launches took %d bytes of arguments in one read each",
			bytes, reads, launches, arguments)
	}
}

// verify reports damage, as noticed in a call if there is one.
// Only is the one kernel of its queue that ran since the last check, if that is known.
func (k *Check) verify(noticed *call.Call, ref heap.Ref, only *work.Dispatch) {
	k.io.Lock()
	f := k.inspect(ref, only, whole)
	k.io.Unlock()
	k.report(noticed, f)
}

func (k *Check) report(noticed *call.Call, f *diagnose.Finding) {
	if f != nil && noticed != nil && len(noticed.PCs()) > 0 {
		f.Noticed = noticed.Stack()
	}
	k.core.Verdict.Report(f)
}

// depth is how much of a canary is read.
type depth bool

const whole, nearest depth = false, true

// nearParts cuts the redzones of device memory to the bytes beside the buffer, as many in all as the option redzone says.
func (k *Check) nearParts(chunk *heap.Chunk, zones [3]mem.Span) [3]mem.Span {
	if chunk.Place == mem.Host {
		return zones
	}
	after, before, room := &zones[0], &zones[1], uint64(k.core.Options.Redzone)
	after.End = after.Start + mem.Address(min(after.Size(), room-min(before.Size(), room/2)))
	before.Start = before.End - mem.Address(min(before.Size(), room-after.Size()))
	return zones
}

// damageIn returns the bytes of some parts of a canary that are not as they were written. It needs io.
func (k *Check) damageIn(chunk *heap.Chunk, g *guard, parts [3]mem.Span) (damage mem.Span, ok bool) {
	for i, zone := range k.redzones(chunk, g.freed) {
		part := parts[i]
		expected, found := k.pattern[uint64(g.phase)+uint64(part.Start-zone.Start):][:part.Size()], k.found[:part.Size()]
		if !k.core.Memory.Read(chunk.Pool, part.Start, found) {
			return mem.Span{}, false
		}
		if !bytes.Equal(found, expected) {
			return damaged(part.Start, found, expected), true
		}
	}
	return mem.Span{}, true
}

// inspect needs io.
func (k *Check) inspect(ref heap.Ref, only *work.Dispatch, how depth) *diagnose.Finding {
	chunk, ok := k.core.Heap.Find(ref)
	unfinished := k.core.Work.Retire()
	k.mu.Lock()
	g := k.find(ref)
	if g != nil && (!ok || !chunk.Backed()) {
		k.remove(ref)
	}
	if g == nil || g.state != armed {
		k.mu.Unlock()
		return nil
	}
	seen, u := *g, k.uses[ref]
	if k.taken = k.taken[:0]; u != nil {
		u.unreleased.moveTo(&k.taken)
		u.touched.moveTo(&k.taken)
		k.relist(u)
	}
	k.mu.Unlock()
	launches := k.taken
	var visible uint64 // a bit for each launch, decided before anything is read
	for i := range launches {
		if chunk.Place == mem.Host || launches[i].Visible() {
			visible |= 1 << i
		}
	}

	zones := k.redzones(&chunk, seen.freed)
	parts := zones
	if how == nearest {
		parts = k.nearParts(&chunk, zones)
	}
	damage, ok := k.damageIn(&chunk, &seen, parts)
	if damage.Size() > 0 {
		return k.explain(&chunk, &seen, damage, slices.Clone(launches), only)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if g = k.find(ref); !ok || g == nil || g.state != armed {
		return nil
	}
	if parts == zones {
		g.since = unfinished
	}
	if u == nil {
		return nil
	}
	if parts == zones {
		u.cleared = u.cleared[:0]
	}
	for i, l := range launches {
		if visible>>i&1 == 0 {
			u.unreleased.add(l)
		} else if parts != zones {
			u.cleared.add(l)
		}
	}
	k.relist(u)
	return nil
}

// explain finds all of the damage of which a part has been seen. It needs io.
func (k *Check) explain(chunk *heap.Chunk, g *guard, part mem.Span, finished launches, only *work.Dispatch) *diagnose.Finding {
	zones := k.redzones(chunk, g.freed)
	damage, _ := k.damageIn(chunk, g, zones)
	if damage.Size() == 0 {
		damage = part
	}
	if near := k.nearParts(chunk, zones); !slices.ContainsFunc(near[:], damage.Overlaps) {
		k.mu.Lock()
		if u := k.uses[chunk.Ref]; u != nil {
			u.cleared.moveTo(&finished)
		}
		k.mu.Unlock()
	}
	slices.SortStableFunc(finished, func(a, b work.Launch) int { return cmp.Compare(a.At, b.At) })
	return k.describe(g, damage, k.suspects(chunk, finished, only))
}

// damaged runs from the first byte that differs to the last.
func damaged(start mem.Address, found, expected []byte) mem.Span {
	first, last := 0, len(found)-1
	for found[first] == expected[first] {
		first++
	}
	for found[last] == expected[last] {
		last--
	}
	return mem.Between(start+mem.Address(first), start+mem.Address(last)+1)
}

// suspects lists the kernels that were given a chunk, and have finished or are running.
func (k *Check) suspects(chunk *heap.Chunk, finished launches, only *work.Dispatch) []work.Launch {
	started := k.core.Work.Started()
	if only != nil {
		finished = []work.Launch{only.Launch}
	} else { // more may have finished while the canary was being read
		k.core.Work.Retire()
		k.mu.Lock()
		if u := k.uses[chunk.Ref]; u != nil {
			finished.add(u.touched...)
		}
		k.mu.Unlock()
	}
	for _, d := range started {
		if d.Given(chunk.Block) {
			finished.add(d.Launch)
		}
	}
	return finished
}

func (k *Check) describe(g *guard, damage mem.Span, launches []work.Launch) *diagnose.Finding {
	chunk := k.core.Heap.Snapshot(g.ref, damage.Start)
	if stillArmed := k.overwrite(g.ref, 0); chunk == nil || !stillArmed {
		return nil // the access has been reported meanwhile
	}
	region := diagnose.Buffer(chunk, damage.Start)
	f := &diagnose.Finding{
		Kind: report.HeapUseAfterFree, Address: damage.Start, Detail: "freed memory overwritten",
		Access: diagnose.AccessTo(damage, report.Write), SuspectsTitle: "kernels that ran since the last good check",
	}
	if g.freed.Has(damage.Start) {
		launches = slices.DeleteFunc(launches, func(l work.Launch) bool { return l.At < chunk.FreedAt })
	} else {
		f.Kind, f.Detail, region.Freed.Known = region.Overflow(), "redzone overwritten", false
	}
	if len(launches) == 0 && !k.core.ExactKernels {
		launches = k.core.Work.LaunchedSince(g.since)
	}
	f.Regions, f.Suspects = []diagnose.Region{region}, diagnose.Kernels(launches...)
	if len(launches) > 1 && !k.core.Options.CheckEveryKernel {
		f.Hints = append(f.Hints, "check_every_kernel=1 narrows this down to one kernel.")
	}
	if chunk.Place == mem.Host {
		f.Hints = append(f.Hints, "This is host memory, so the write may have been the CPU's. "+
			"Building with -fsanitize=address finds its line.")
	}
	return f
}
