package mock

import (
	"iter"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/kfd"
	"github.com/hsasan/hsasan/mock/pagetable"
	"github.com/hsasan/hsasan/mock/ranges"
)

// Shared virtual memory is offered only with XNACK, when GPUs reach all host memory where it is.
// Its attributes are therefore hints: they are kept for queries, and nothing migrates.

func (d *Device) setXNACK(args *kfd.SetXNACKModeArgs) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	on, wanted := d.host != nil, args.XNACKEnabled > 0
	switch {
	case args.XNACKEnabled < 0:
		args.XNACKEnabled = int32(bit(on))
		return nil
	case wanted == on:
		return nil
	case wanted:
		d.host, err = pagetable.NewHostMemory(d.arena.Holds)
	default:
		d.host = nil
	}
	for _, g := range d.gpus {
		g.pages.RetryOn(d.host)
	}
	return err
}

// svmState holds the attributes of a range.
type svmState struct {
	preferred, prefetched uint32
	flags, granularity    uint32
	inPlace, denied       uint8 // a bit for each GPU
}

func defaultSVMState() svmState {
	return svmState{
		preferred: kfd.SVMLocationUndefined, prefetched: kfd.SVMLocationUndefined,
		flags: kfd.SVMFlagHostAccess | kfd.SVMFlagCoherent, granularity: 9,
	}
}

func (d *Device) svmAttributes(args *kfd.SVMArgs) error {
	attributes := unsafe.Slice((*kfd.SVMAttribute)(unsafe.Add(unsafe.Pointer(args), unsafe.Sizeof(*args))), args.Nattr)
	switch {
	case !d.offersSVM.Load():
		return unix.EPERM
	case !validRange(args.StartAddr, args.Size) || args.Op > kfd.SVMOpGetAttr || !d.validAttributes(attributes):
		return unix.EINVAL
	case !isMapped(uintptr(args.StartAddr), args.Size):
		return unix.EFAULT
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	pieces := d.svmPieces(args.StartAddr, args.StartAddr+args.Size)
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
		d.svm.Set(piece.Start, piece.End, piece.Value)
	}
	return nil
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

// svmPieces splits [start, end) into ranges of one state each.
func (d *Device) svmPieces(start, end uint64) iter.Seq[ranges.Range[svmState]] {
	return func(yield func(ranges.Range[svmState]) bool) {
		for addr := start; addr < end; {
			piece := ranges.Range[svmState]{Start: addr, End: end, Value: defaultSVMState()}
			if next, ok := d.svm.Next(addr); ok && next.Start <= addr {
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
