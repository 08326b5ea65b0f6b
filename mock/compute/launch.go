package compute

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/isa"
)

// The device's limits, and the stack given to a kernel that cannot say what it needs.
const (
	maxWorkgroupSize = 1024
	maxScratchSize   = 256 << 10
	defaultStackSize = 16 << 10
)

const (
	// soloTime is how long a dispatch runs on one core before others join, since waking them costs about as much.
	soloTime = 50 * time.Microsecond
	// soloWaves is about how many waves can so much as start in that time.
	soloWaves = 1024
)

// launch is a dispatch under way: what its workers share.
type launch struct {
	*Dispatch
	engine *Engine
	ctx    context.Context

	target        *target.Target
	waveSize      int
	kernel        descriptor
	subscriptions subscriptions
	entry         *function
	entryAddress  Address
	userSGPRs     [32]uint32
	scratchSize   uint32
	groups        [3]uint32
	groupCount    uint64
	wavesPerGroup int

	began   time.Time
	workers int // set, once, before the helpers start
	helpers sync.WaitGroup
	failure atomic.Pointer[error]

	interrupted atomic.Bool
	reports     reportLog

	_       [64]byte // keeps the counter that changes away from what is only read
	claimed atomic.Uint64
}

// prepare reads the kernel descriptor and works out what every wave starts with.
func (l *launch) prepare() error {
	if n := readMapped(l.Pages, l.KernelObject, l.kernel[:]); n < len(l.kernel) {
		return &PageFaultError{Address: l.KernelObject + Address(n)}
	}
	if l.target = l.Arch.Target(); l.target == nil {
		return &InvalidDispatchError{"the architecture " + string(l.Arch)}
	}
	l.waveSize = l.kernel.waveSize(l.target)
	l.scratchSize = max(l.ScratchSize, l.kernel.fixedScratch())
	if l.kernel.properties()&usesDynamicStack != 0 && l.ScratchSize <= l.kernel.fixedScratch() {
		l.scratchSize = max(l.scratchSize, min(l.scratchSize+defaultStackSize, maxScratchSize))
	}
	if err := l.shapeGrid(); err != nil {
		return err
	}
	entry := l.KernelObject + l.kernel.entryOffset()
	next := l.setUserRegisters()
	if count, first := l.kernel.preload(); count > 0 && l.target.Has(target.KernargPreload) {
		l.preloadArguments(l.userSGPRs[next:min(next+int(count), len(l.userSGPRs))], first)
		entry += 256 // past the prologue for firmware that cannot preload
	}
	l.subscriptions, l.entryAddress = l.subscribe(), entry
	l.entry = l.engine.functionAt(l, entry)
	l.began = time.Now()
	return nil
}

func (l *launch) shapeGrid() error {
	size, overflow := uint64(1), uint64(0)
	l.groupCount = 1
	for i, width := range l.Workgroup {
		size *= uint64(min(width, maxWorkgroupSize+1))
		if width != 0 {
			l.groups[i] = uint32((uint64(l.Grid[i]) + uint64(width) - 1) / uint64(width))
		}
		overflow, l.groupCount = bits.Mul64(l.groupCount, uint64(l.groups[i]))
	}
	if l.Groups != nil {
		l.groupCount = uint64(len(l.Groups))
	}
	l.wavesPerGroup = (int(size) + l.waveSize - 1) / l.waveSize
	switch {
	case size == 0 || size > maxWorkgroupSize:
		return &InvalidDispatchError{fmt.Sprintf("a workgroup of %v work-items", l.Workgroup)}
	case overflow != 0 || l.groupCount >= 1<<63:
		return &InvalidDispatchError{fmt.Sprintf("a grid of %v work-items", l.Grid)}
	case l.LDSSize > l.target.LDSBytes:
		return &InvalidDispatchError{fmt.Sprintf("%d bytes of LDS, above %d", l.LDSSize, l.target.LDSBytes)}
	case l.scratchSize > maxScratchSize:
		return &InvalidDispatchError{fmt.Sprintf("%d bytes of scratch, above %d", l.scratchSize, maxScratchSize)}
	}
	return nil
}

// setUserRegisters returns how many it set.
func (l *launch) setUserRegisters() int {
	regs := l.userSGPRs[:0]
	add := func(wanted uint32, values ...uint64) {
		if l.kernel.properties()&wanted != 0 {
			for _, value := range values {
				regs = append(regs, uint32(value), uint32(value>>32))
			}
		}
	}
	add(wantsScratchBuffer, 0, isa.BufferAddsLane|(1<<32-1)) // each wave has an address of its own
	add(wantsPacket, uint64(l.Packet))
	add(wantsQueue, uint64(l.Queue))
	add(wantsKernarg, uint64(l.Kernarg))
	add(wantsDispatchID, l.ID)
	add(wantsFlatScratch, 0)
	if l.kernel.properties()&wantsScratchSize != 0 {
		regs = append(regs, l.scratchSize)
	}
	return len(regs)
}

func (l *launch) preloadArguments(into []uint32, first uint32) {
	readMapped(l.Pages, l.Kernarg+Address(4*first), bytesOf(into))
}

// work runs workgroups on the calling goroutine until none is left.
func (l *launch) work() {
	profile := l.engine.tuning.Profile
	defer profile.add(activity{kind: "kernels"}, 0, profile.now())
	w := l.engine.takeWorker()
	w.join(l)
	if err := guarded(w.run); err != nil {
		l.fail(err)
	}
	w.leave()
	l.engine.returnWorker(w)
}

// fail ends the dispatch with its first error.
func (l *launch) fail(err error) { l.failure.CompareAndSwap(nil, &err) }

// claim hands out the next few workgroups, in order, so that one may wait for an earlier one.
func (l *launch) claim() (first, end uint64) {
	const maxBatch, batchesPerWorker = 32, 8
	claimed := l.claimed.Load()
	if claimed >= l.groupCount {
		return 0, 0
	}
	count := uint64(1)
	if l.workers > 0 {
		count = min(max((l.groupCount-claimed)/uint64(batchesPerWorker*l.workers), 1), maxBatch)
	}
	end = l.claimed.Add(count)
	return min(end-count, l.groupCount), min(end, l.groupCount)
}

func (l *launch) waveSlots() int { return cmp.Or(l.WaveSlots, defaultWaveSlots) }

// spreadWhenDue brings in the other cores once the dispatch has shown itself worth it.
func (l *launch) spreadWhenDue() {
	if l.workers > 0 || l.claimed.Load() >= l.groupCount {
		return
	}
	if l.groupCount > uint64(soloWaves/l.wavesPerGroup) || time.Since(l.began) >= soloTime {
		l.spread()
	}
}

func (l *launch) spread() {
	if l.workers > 0 {
		return
	}
	cores := min(runtime.GOMAXPROCS(0), runtime.NumCPU(), max(l.waveSlots()/l.wavesPerGroup, 1))
	l.workers = int(min(uint64(cores), l.groupCount-l.claimed.Load()+1))
	for range l.workers - 1 {
		l.helpers.Go(l.work)
	}
}
