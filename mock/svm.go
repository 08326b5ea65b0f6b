package mock

import (
	"iter"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/kfd"
	"github.com/hsasan/hsasan/mock/pagetable"
	"github.com/hsasan/hsasan/mock/ranges"
)

// With shared virtual memory (SVM), a GPU reaches host memory at the host's own addresses: all of it
// with XNACK, and otherwise the ranges that it was given access to, until they are unmapped.
// Nothing migrates, so the other attributes are only kept for queries.

// svmOffer says what a runtime may use SVM for. The less, the more bugs show: without it, managed memory
// comes from pools, a pin has addresses of its own, and unpinning revokes them.
type svmOffer int

const (
	noSVM svmOffer = iota
	// svmButForPins is the least that ROCm 7 works with. Without SVM, its HIP never maps a __managed__
	// variable, and its ROCr fails to unpin an address that two pins start at.
	svmButForPins
	fullSVM
)

// UnmapLog stands in for the notices that a driver gets from the kernel's memory manager.
// It may lose ranges, but gives each before its addresses can be used again.
type UnmapLog interface {
	// Next takes the oldest range that has been unmapped or mapped anew.
	Next() (start, end uint64, ok bool)
}

type sharedMemory struct {
	mu     sync.Mutex // taken by running queues, so never held while waiting for one
	offer  svmOffer
	unmaps UnmapLog
	states ranges.Map[svmState]
	host   *pagetable.HostMemory // set while XNACK is on
}

func (d *Device) offerSVM(runtime Runtime) {
	d.svm.mu.Lock()
	defer d.svm.mu.Unlock()
	switch {
	case d.config.SVM || runtime.WantsXNACK && d.target.Has(target.XNACK):
		d.svm.offer = fullSVM
	case runtime.Release >= 700:
		d.svm.offer = svmButForPins
	default:
		d.svm.offer = noSVM
	}
	d.svm.unmaps = runtime.Unmaps
}

func (d *Device) offersSVM() bool {
	d.svm.mu.Lock()
	defer d.svm.mu.Unlock()
	return d.svm.offer != noSVM
}

func (d *Device) setXNACK(args *kfd.SetXNACKModeArgs) (err error) {
	d.svm.mu.Lock()
	defer d.svm.mu.Unlock()
	on, wanted := d.svm.host != nil, args.XNACKEnabled > 0
	switch {
	case args.XNACKEnabled < 0:
		args.XNACKEnabled = int32(bit(on))
		return nil
	case wanted == on:
		return nil
	case wanted && !d.target.Has(target.XNACK):
		return unix.EPERM
	case wanted:
		d.svm.host, err = pagetable.NewHostMemory(d.arena.Holds)
	default:
		d.svm.host = nil
	}
	for _, g := range d.gpus {
		g.pages.RetryOn(d.svm.host)
	}
	return err
}

// refreshHost brings the view that a queue's GPU has of host memory up to date, before a packet uses it.
func (q *queue) refreshHost() {
	q.gpu.pages.ForgetHost()
	q.device.svm.mu.Lock()
	defer q.device.svm.mu.Unlock()
	q.device.dropUnmapped()
}

// dropUnmapped is called with svm.mu held.
func (d *Device) dropUnmapped() {
	if d.svm.unmaps == nil || d.svm.offer == noSVM {
		return
	}
	for start, end, ok := d.svm.unmaps.Next(); ok; start, end, ok = d.svm.unmaps.Next() {
		if d.svm.states.Clear(start, end) {
			for _, g := range d.gpus {
				g.pages.ShareHost(compute.Address(start), compute.Address(end), false)
			}
		}
	}
}

// svmState holds the attributes of a range.
type svmState struct {
	preferred, prefetched uint32
	flags, granularity    uint32
	inPlace, denied       uint8 // a bit for each GPU
}

func (s *sharedMemory) defaultState() svmState {
	state := svmState{
		preferred: kfd.SVMLocationUndefined, prefetched: kfd.SVMLocationUndefined,
		flags: kfd.SVMFlagHostAccess | kfd.SVMFlagCoherent, granularity: 9,
	}
	if s.host == nil {
		state.denied = 1<<MaxGPUs - 1
	}
	return state
}

func (d *Device) svmAttributes(args *kfd.SVMArgs) error {
	attributes := unsafe.Slice((*kfd.SVMAttribute)(unsafe.Add(unsafe.Pointer(args), unsafe.Sizeof(*args))), args.Nattr)
	d.svm.mu.Lock()
	defer d.svm.mu.Unlock()
	switch {
	case d.svm.offer == noSVM || d.svm.offer == svmButForPins && startsPin(attributes):
		return unix.EPERM
	case !validRange(args.StartAddr, args.Size) || args.Op > kfd.SVMOpGetAttr || !d.validAttributes(attributes):
		return unix.EINVAL
	case !isMapped(uintptr(args.StartAddr), args.Size):
		return unix.EFAULT
	}
	d.dropUnmapped()
	pieces := d.svm.pieces(args.StartAddr, args.StartAddr+args.Size)
	if args.Op == kfd.SVMOpGetAttr {
		for i := range attributes {
			attributes[i] = queryAll(pieces, attributes[i])
		}
		return nil
	}
	for piece := range pieces {
		for _, attribute := range attributes {
			piece.Value.apply(attribute)
		}
		d.setSVMState(piece)
	}
	return nil
}

func (d *Device) setSVMState(piece ranges.Range[svmState]) {
	d.svm.states.Set(piece.Start, piece.End, piece.Value)
	if d.svm.host != nil {
		return // the GPUs find host memory as they touch it
	}
	for _, g := range d.gpus {
		g.pages.ShareHost(compute.Address(piece.Start), compute.Address(piece.End), piece.Value.denied&gpuBit(uint32(g.id)) == 0)
	}
}

// startsPin knows the request with which ROCr starts to pin memory: one for each of the two coherence flags.
// When it is refused, ROCr makes a buffer of the pages, as it does without SVM.
func startsPin(attributes []kfd.SVMAttribute) bool {
	const extendedCoherence = 1 << 7
	setsFlag := func(a kfd.SVMAttribute, flag uint32) bool {
		return (a.Type == kfd.SVMAttrSetFlags || a.Type == kfd.SVMAttrClrFlags) && a.Value == flag
	}
	return len(attributes) == 2 && setsFlag(attributes[0], kfd.SVMFlagCoherent) && setsFlag(attributes[1], extendedCoherence)
}

func isAccess(t kfd.SVMAttrType) bool { return t >= kfd.SVMAttrAccess && t <= kfd.SVMAttrNoAccess }

func (d *Device) validAttributes(attributes []kfd.SVMAttribute) bool {
	for _, a := range attributes {
		if a.Type > kfd.SVMAttrGranularity || isAccess(a.Type) && d.gpuByID(kfd.GPUID(a.Value)) == nil {
			return false
		}
	}
	return true
}

// pieces splits [start, end) into ranges of one state each.
func (s *sharedMemory) pieces(start, end uint64) iter.Seq[ranges.Range[svmState]] {
	return func(yield func(ranges.Range[svmState]) bool) {
		for addr := start; addr < end; {
			piece := ranges.Range[svmState]{Start: addr, End: end, Value: s.defaultState()}
			if next, ok := s.states.Next(addr); ok && next.Start <= addr {
				piece.End, piece.Value = min(end, next.End), next.Value
			} else if ok {
				piece.End = min(end, next.Start)
			}
			if !yield(piece) {
				return
			}
			addr = piece.End
		}
	}
}

func gpuBit(id uint32) uint8 { return 1 << (kfd.GPUID(id) - firstGPUID) }

func (s *svmState) apply(a kfd.SVMAttribute) {
	switch a.Type {
	case kfd.SVMAttrPreferredLoc:
		s.preferred = a.Value
	case kfd.SVMAttrPrefetchLoc:
		s.prefetched = a.Value
	case kfd.SVMAttrSetFlags:
		s.flags |= a.Value
	case kfd.SVMAttrClrFlags:
		s.flags &^= a.Value
	case kfd.SVMAttrGranularity:
		s.granularity = a.Value
	case kfd.SVMAttrAccess:
		s.inPlace, s.denied = s.inPlace&^gpuBit(a.Value), s.denied&^gpuBit(a.Value)
	case kfd.SVMAttrAccessInPlace:
		s.inPlace, s.denied = s.inPlace|gpuBit(a.Value), s.denied&^gpuBit(a.Value)
	case kfd.SVMAttrNoAccess:
		s.inPlace, s.denied = s.inPlace&^gpuBit(a.Value), s.denied|gpuBit(a.Value)
	}
}

func (s svmState) query(a kfd.SVMAttribute) kfd.SVMAttribute {
	switch {
	case !isAccess(a.Type):
		a.Value = [...]uint32{
			kfd.SVMAttrPreferredLoc: s.preferred, kfd.SVMAttrPrefetchLoc: s.prefetched,
			kfd.SVMAttrSetFlags: s.flags, kfd.SVMAttrClrFlags: ^s.flags, kfd.SVMAttrGranularity: s.granularity,
		}[a.Type]
	case s.denied&gpuBit(a.Value) != 0:
		a.Type = kfd.SVMAttrNoAccess
	case s.inPlace&gpuBit(a.Value) != 0:
		a.Type = kfd.SVMAttrAccessInPlace
	default:
		a.Type = kfd.SVMAttrAccess
	}
	return a
}

// queryAll answers with what holds for every piece.
func queryAll(pieces iter.Seq[ranges.Range[svmState]], question kfd.SVMAttribute) (answer kfd.SVMAttribute) {
	first := true
	for piece := range pieces {
		next := piece.Value.query(question)
		switch {
		case first || next == answer:
			answer, first = next, false
		case isAccess(question.Type):
			answer.Type = kfd.SVMAttrNoAccess
		case question.Type == kfd.SVMAttrSetFlags || question.Type == kfd.SVMAttrClrFlags:
			answer.Value &= next.Value
		case question.Type == kfd.SVMAttrGranularity:
			answer.Value = min(answer.Value, next.Value)
		default:
			answer.Value = kfd.SVMLocationUndefined
		}
	}
	return answer
}
