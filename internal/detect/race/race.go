// Package race finds data races between the waves of one dispatch, in LDS and in global memory.
//
// The unit is the wave, whose lanes run in step. Two accesses to a byte conflict if they come from different
// workgroups, or from different waves with no barrier between, and one of them changes it. Binaries do not show
// enough to follow locks and flags, so what a wave does after it may have waited for another is not judged.
// docs/races.md has the rules.
//
// Only writes have a shadow, which keeps the writer of each byte, and most never reach it (deferred.go).
// Loads, which are most accesses, are only
// logged, and compared with the shadow at the next barrier and at the dispatch's end. The shadow keeps the
// lowest workgroup of those that wrote a byte, so findings do not depend on the order in which they ran.
package race

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/detect"
	"github.com/hsasan/hsasan/internal/gpuevent"
)

// Shape is a dispatch's grid and workgroup, in work-items.
type Shape struct{ Grid, Workgroup [3]uint32 }

// Detector watches one dispatch, and reports when that ends.
type Detector struct {
	// IsAtomic may tell, from the source, of a load or store that only looks plain. It is asked about those that conflict.
	IsAtomic func(pc gpuevent.Address) bool

	shape     Shape
	report    detect.Reporter
	serial    uint64 // tells it from the dispatches that a recycled observer has seen
	epochBits int    // the low bits of a turn in global memory; the rest is the workgroup
	global    directory
	claims    table[claimChunk]
	written   intervals // that hold all its writes to global memory, once it has ended

	mu        sync.Mutex
	waveSize  int
	observers []*observer
	idle      []*observer
	writers   []*site // by siteID
	writerIDs map[siteKey]siteID
}

var (
	serials atomic.Uint64
	// Observers outlive a dispatch, since what they know of a kernel's code makes its next launch cheap.
	spareObservers = sync.Pool{New: func() any { return newObserver() }}
)

// New returns the detector for a dispatch.
func New(shape Shape, report detect.Reporter) *Detector {
	groups := shape.groups()
	return &Detector{
		shape: shape, report: report, serial: serials.Add(1), writers: []*site{nil},
		epochBits: max(turnBits-1-bits.Len64(groups[0]*groups[1]*groups[2]-1), 0),
	}
}

// Subscriptions implements gpuevent.Tool.
func (*Detector) Subscriptions() gpuevent.Events {
	return gpuevent.GlobalAccesses | gpuevent.LDSAccesses | gpuevent.Barriers | gpuevent.Fences | gpuevent.AllowsJournal
}

// Begin implements gpuevent.Tool.
func (d *Detector) Begin(group *gpuevent.Workgroup) gpuevent.Observer {
	o := d.takeObserver(group)
	o.group = group
	o.begin(group.Index)
	return o
}

func (d *Detector) takeObserver(group *gpuevent.Workgroup) *observer {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := len(d.idle); n > 0 {
		o := d.idle[n-1]
		d.idle = d.idle[:n-1]
		return o
	}
	o := spareObservers.Get().(*observer)
	o.join(d, group.HasNarrowStores)
	d.observers, d.waveSize = append(d.observers, o), group.WaveSize
	return o
}

func (d *Detector) returnObserver(o *observer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.idle = append(d.idle, o)
}

// Finish implements gpuevent.Finisher.
func (d *Detector) Finish() {
	if d.written = d.writtenIntervals(); !d.claims.isEmpty() {
		d.settleDeferred()
	}
	d.eachObserver((*observer).checkDispatch)
	findings := d.findings()
	for _, o := range d.observers {
		o.leave()
		spareObservers.Put(o)
	}
	d.global.recycle()
	d.claims.recycle(&spareClaims)
	for _, finding := range findings {
		d.report(finding)
	}
}

func (d *Detector) eachObserver(do func(*observer)) {
	const worthAGoroutine = 4096 // entries of a log
	var others sync.WaitGroup
	for i, o := range d.observers {
		if i < len(d.observers)-1 && len(o.global.log.entries)+o.series.weight() >= worthAGoroutine {
			others.Go(func() { do(o) })
		} else {
			do(o)
		}
	}
	others.Wait()
}

func (d *Detector) settleDeferred() {
	var contested atomic.Bool
	contested.Store(d.observers[0].deferred.claims.contestWritten(&d.global))
	d.eachObserver(func(o *observer) {
		o.eachLog(false, func() {
			if o.contestLoaded() {
				contested.Store(true)
			}
		})
	})
	if contested.Load() {
		d.eachObserver((*observer).enterContested)
	}
}

func (d *Detector) writtenIntervals() (written intervals) {
	for _, o := range d.observers {
		for _, at := range o.globalWriters {
			written = append(written, at.wrote)
		}
	}
	return written.merged()
}

// writerID numbers a site that writes, so that it fits in a cell. It returns 0 once there are too many.
func (d *Detector) writerID(s *site) siteID {
	d.mu.Lock()
	defer d.mu.Unlock()
	id, known := d.writerIDs[s.siteKey]
	if !known && len(d.writers) < 1<<siteBits {
		if d.writerIDs == nil {
			d.writerIDs = map[siteKey]siteID{}
		}
		id = siteID(len(d.writers))
		d.writers, d.writerIDs[s.siteKey] = append(d.writers, s), id
	}
	return id
}

func (d *Detector) writer(id siteID) *site {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.writers[id]
}

func (s Shape) groups() (groups [3]uint64) {
	for i, width := range s.Workgroup {
		width := uint64(max(width, 1))
		groups[i] = max((uint64(s.Grid[i])+width-1)/width, 1)
	}
	return groups
}

// locate returns the IDs of a workgroup and of one of its work-items, from their numbers.
func (s Shape) locate(group uint64, item uint32) (groupID, itemID [3]uint32) {
	for i, count := range s.groups() {
		groupID[i], group = uint32(group%count), group/count
		width := max(min(s.Workgroup[i], s.Grid[i]-groupID[i]*s.Workgroup[i]), 1)
		itemID[i], item = item%width, item/width
	}
	return groupID, itemID
}
