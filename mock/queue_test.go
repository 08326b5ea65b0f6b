package mock

import (
	"context"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/kfd"
)

func (r *rig) awaitValue(signal *kfd.Signal, value int64) {
	r.t.Helper()
	r.eventually(func() bool { return signal.Value.Load() == value })
}

func failing(err error) fakeEngine {
	return func(context.Context, *compute.Dispatch) error { return err }
}

func TestALongKernelHoldsUpOnlyItsQueue(t *testing.T) {
	r := newRig(t, Config{})
	started := make(chan *compute.Dispatch, 1)
	r.engine = fakeEngine(func(ctx context.Context, d *compute.Dispatch) error {
		started <- d
		<-ctx.Done()
		return ctx.Err()
	})
	slow, quick := r.newQueue(kfd.QueueTypeComputeAQL), r.newQueue(kfd.QueueTypeComputeAQL)
	never, neverHandle := r.newSignal(1)
	submit(slow, kernelPacket(neverHandle))
	d := <-started
	assert.Equal(t, [2][3]uint32{{100, 1, 1}, {64, 1, 1}}, [2][3]uint32{d.Grid, d.Workgroup})

	done, handle := r.newSignal(200)
	for left := int64(200); left > 0; left -= 50 { // round the ring several times
		for range 50 {
			submit(quick, kfd.BarrierPacket{Header: uint16(kfd.PacketBarrierAnd), CompletionSignal: handle})
		}
		r.Poke()
		r.awaitValue(done, left-50)
	}
	must(r, kfd.DestroyQueue, &kfd.DestroyQueueArgs{QueueID: slow.id})
	assert.Equal(t, int64(1), never.Value.Load())
	assert.Empty(t, r.fatals)
}

func TestValueBarrier(t *testing.T) {
	r := newRig(t, Config{})
	q := r.newQueue(kfd.QueueTypeComputeAQL)
	gate, gateHandle := r.newSignal(0xf04)
	done, handle := r.newSignal(1)
	submit(q, kfd.BarrierValuePacket{
		Header: kfd.VendorBarrierValue << 16, Signal: gateHandle, Mask: 0xff, Cond: kfd.ConditionGTE, Value: 5, CompletionSignal: handle,
	})
	time.Sleep(10 * time.Millisecond)
	assert.Equal(t, int64(1), done.Value.Load())
	gate.Value.Store(5)
	r.awaitValue(done, 0)
}

func TestQueueErrors(t *testing.T) {
	for want, spoil := range map[kfd.QueueError]func(*kfd.KernelDispatchPacket){
		kfd.ErrQueueDimensions:    func(p *kfd.KernelDispatchPacket) { p.WorkgroupSizeX = 0 },
		kfd.ErrQueueWorkgroupSize: func(p *kfd.KernelDispatchPacket) { p.WorkgroupSizeY = 17 },
		kfd.ErrQueueGroupMemory:   func(p *kfd.KernelDispatchPacket) { p.GroupSegmentSize = 64<<10 + 1 },
		kfd.ErrQueueCode:          func(p *kfd.KernelDispatchPacket) { p.KernelObject = 0 },
		kfd.ErrQueueFormat:        func(p *kfd.KernelDispatchPacket) { p.Header = 77 },
		kfd.ErrQueueTrap:          func(*kfd.KernelDispatchPacket) {},
	} {
		traps := make(chan *compute.TrapError, 1)
		r := newRig(t, Config{Trapped: func(_ *compute.Dispatch, trap *compute.TrapError) { traps <- trap }})
		r.engine = failing(&compute.TrapError{ID: 2})
		q, packet := r.newQueue(kfd.QueueTypeComputeAQL), kernelPacket(0)
		spoil(&packet)
		submit(q, packet)
		r.awaitValue(q.inactive, int64(want))
		assert.Equal(t, want == kfd.ErrQueueTrap, len(traps) == 1)
	}
}

func TestKernelFaultReachesTheEvent(t *testing.T) {
	r := newRig(t, Config{})
	r.engine = failing(&compute.PageFaultError{Address: 0x7123, ReadOnly: true})
	fault := r.expectFault()
	submit(r.newQueue(kfd.QueueTypeComputeAQL), kernelPacket(0))
	assert.Equal(t, kfd.MemoryExceptionData{Failure: kfd.MemoryExceptionFailure{ReadOnly: 1}, VA: 0x7000, GPUID: firstGPUID}, fault())
}

func TestWhatNobodyWouldHearIsFatal(t *testing.T) {
	for message, engine := range map[string]fakeEngine{
		"without interrupts": failing(&compute.PageFaultError{}),
		"v_mfma":             failing(&compute.UnsupportedError{Instruction: "v_mfma"}),
		"panic":              func(context.Context, *compute.Dispatch) error { panic("oops") },
	} {
		r := newRig(t, Config{})
		r.engine = engine
		submit(r.newQueue(kfd.QueueTypeComputeAQL), kernelPacket(0))
		assert.ErrorContains(t, <-r.fatals, message)
	}
	r := newRig(t, Config{})
	r.newQueue(kfd.QueueTypeSDMA).submitWords(99)
	assert.ErrorContains(t, <-r.fatals, "SDMA packet with opcode 99")
}

func TestProgressOfALongKernel(t *testing.T) {
	t.Parallel()
	ends := make(chan bool, 100)
	r := newRig(t, Config{Progress: func(_ *compute.Dispatch, _ time.Duration, done bool) { ends <- done }})
	finish := make(chan error)
	r.engine = fakeEngine(func(context.Context, *compute.Dispatch) error { return <-finish })
	submit(r.newQueue(kfd.QueueTypeComputeAQL), kernelPacket(0))
	assert.False(t, <-ends)
	close(finish)
	r.eventually(func() bool { return <-ends })
}

func copyPacket(to, from compute.Address, size uint32) []uint32 {
	return []uint32{uint32(sdmaCopy), size - 1, 0, uint32(from), uint32(from >> 32), uint32(to), uint32(to >> 32)}
}

func TestCopyEngineFillsAndCopiesUpToAFault(t *testing.T) {
	r := newRig(t, Config{})
	_, from := newObject[byte](r)
	target, to := newObject[[kfd.PageSize]byte](r)
	fault, q := r.expectFault(), r.newQueue(kfd.QueueTypeSDMA)
	q.submitWords(uint32(sdmaFill)|2<<30, uint32(from), 0, 0x04030201, 8)
	q.submitWords(copyPacket(to+kfd.PageSize-6, from+7, 16)...)
	got := fault()
	assert.Equal(t, uint64(to+kfd.PageSize), got.VA)
	assert.Equal(t, kfd.MemoryExceptionFailure{NotPresent: 1}, got.Failure)
	assert.Equal(t, []byte{0, 4, 1, 2, 3, 4, 0}, target[kfd.PageSize-7:])
}

func TestRectangularCopyInBothFormats(t *testing.T) {
	for generation, pitchShift := range map[target.Generation]int{9: 13, 12: 16} {
		r := newRig(t, Config{})
		r.target = &target.Target{Generation: generation}
		source, from := newObject[[12]byte](r)
		result, to := newObject[[8]byte](r)
		*source = [12]byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}
		q := r.newQueue(kfd.QueueTypeSDMA)
		q.submitWords(uint32(sdmaCaches), 0, 0, 0, 0)
		// Two rows of two bytes, from (1, 1) in rows of four to (0, 0) in rows of three.
		q.submitWords(uint32(sdmaCopyRect), uint32(from), 0, 1<<16|1, 3<<pitchShift, 0, uint32(to), 0, 0, 2<<pitchShift, 0, 1<<16|1, 0)
		done, signal := newObject[atomic.Uint32](r)
		q.submitWords(uint32(sdmaFence), uint32(signal), 0, 1)
		r.eventually(func() bool { return done.Load() == 1 })
		assert.Equal(t, [8]byte{5, 6, 0, 9, 10}, *result, "gfx%d", generation)
	}
}

func TestCopyToAReadOnlyBufferFaults(t *testing.T) {
	r := newRig(t, Config{})
	_, addr := r.newBuffer(kfd.AllocVRAM, 0)
	fault := r.expectFault()
	r.newQueue(kfd.QueueTypeSDMA).submitWords(copyPacket(addr, addr+8, 4)...)
	assert.Equal(t, kfd.MemoryExceptionFailure{ReadOnly: 1}, fault().Failure)
}

func TestCopyFromPinnedPagesThatHaveGoneFaults(t *testing.T) {
	r := newRig(t, Config{})
	page, host := outside[byte](r)
	_, from := r.newBuffer(kfd.AllocUserptr, host)
	_, to := newObject[byte](r)
	fault := r.expectFault()
	require.NoError(t, unix.Mprotect(unsafe.Slice(page, kfd.PageSize), unix.PROT_NONE))
	r.newQueue(kfd.QueueTypeSDMA).submitWords(copyPacket(to, from, 4)...)
	assert.Equal(t, kfd.MemoryExceptionFailure{NotPresent: 1}, fault().Failure)
}
