package precheck

import (
	"hash/maphash"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/sys"
	"github.com/hsasan/hsasan/mock/compute"
)

// area is memory that a GPU reaches, and that is read in one way.
type area struct {
	mem.Span
	// watched is the part in which a change by others puts a trial in doubt.
	watched mem.Span
	// byPage says that no more may be read than the page that is touched.
	byPage bool
	place  mem.Place
}

// source is the memory behind a view.
type source interface {
	// areaAt returns false for an address at which the GPU would fault.
	areaAt(mem.Address) (area, bool)
	// read may be slower for the latest bytes, which include those that running kernels have written.
	read(from *area, at mem.Address, into []byte, latest bool) bool
}

// view is a private copy of a GPU's memory, which is filled a window at a time as it is touched.
// Nothing is ever written back. It implements compute.PageTable.
type view struct {
	source source
	window uint64 // a power of two
	room   uint64 // bytes that may still be copied
	fail   func(error)

	fetching atomic.Bool
	copies   atomic.Uint64 // of windows

	mu       sync.Mutex
	regions  []*region // by address
	fetches  []fetch
	verified int // how many fetches were last found to be current
}

// region has one run of host addresses for an area, so that the executor sees neighbouring windows as one mapping.
type region struct {
	area
	host   mem.Span   // stands for the area's pages
	copied []mem.Span // by address, and not adjoining
}

// fetch is the watched part of a window, as it was found.
type fetch struct {
	mem.Span
	from   *area
	digest uint64
}

var digestSeed = maphash.MakeSeed()

// hostRoom is how much a view may hold.
func hostRoom() uint64 { return sys.PhysicalMemory() / 4 }

// Epoch implements compute.PageTable. A mapping stays right, though a later one may be wider.
func (*view) Epoch() uint64 { return 0 }

// Lookup implements compute.PageTable.
func (v *view) Lookup(address compute.Address) (compute.Mapping, bool) {
	a := mem.Address(address)
	v.mu.Lock()
	defer v.mu.Unlock()
	r := v.regionAt(a)
	if r == nil {
		return compute.Mapping{}, false
	}
	i := sort.Search(len(r.copied), func(i int) bool { return r.copied[i].End > a })
	if i == len(r.copied) || !r.copied[i].Has(a) {
		window, ok := v.fetch(r, a)
		if !ok {
			return compute.Mapping{}, false
		}
		i = r.insert(i, window)
	}
	run := r.copied[i]
	return compute.Mapping{Start: compute.Address(run.Start), End: compute.Address(run.End), Host: uintptr(r.hostOf(run.Start)), Writable: true}, true
}

func (v *view) regionAt(a mem.Address) *region {
	i := v.firstEndingAfter(a)
	if i < len(v.regions) && v.regions[i].Has(a) {
		return v.regions[i]
	}
	found, ok := v.source.areaAt(a)
	if !ok {
		return nil
	}
	if i > 0 { // no byte may have two copies
		found.Start = max(found.Start, v.regions[i-1].End)
	}
	if i < len(v.regions) {
		found.End = min(found.End, v.regions[i].Start)
	}
	host, ok := sys.Reserve(found.Pages().Size())
	if !ok {
		v.fail(errTooLarge)
		return nil
	}
	v.regions = slices.Insert(v.regions, i, &region{area: found, host: host})
	return v.regions[i]
}

func (v *view) firstEndingAfter(a mem.Address) int {
	return sort.Search(len(v.regions), func(i int) bool { return v.regions[i].End > a })
}

func (r *region) hostOf(a mem.Address) mem.Address { return r.host.Start + a - mem.PageOf(r.Start) }

func (r *region) bytes(part mem.Span) []byte {
	return hsabind.SliceAt[byte](r.hostOf(part.Start), int(part.Size()))
}

// insert adds a window before the ith run, and returns the place of the run that then holds it.
func (r *region) insert(i int, window mem.Span) int {
	first, end := i, i
	if i > 0 && r.copied[i-1].End == window.Start {
		first, window.Start = i-1, r.copied[i-1].Start
	}
	if i < len(r.copied) && r.copied[i].Start == window.End {
		end, window.End = i+1, r.copied[i].End
	}
	r.copied = slices.Replace(r.copied, first, end, window)
	return first
}

// fetch copies the window around an address.
func (v *view) fetch(r *region, a mem.Address) (mem.Span, bool) {
	size := v.window
	if r.byPage {
		size = mem.PageSize
	}
	base := mem.PageOf(r.Start)
	window := mem.SpanOf(base+(a-base)&^mem.Address(size-1), size).Within(r.Span)
	if window.Size() > v.room {
		v.fail(errTooLarge)
		return window, false
	}
	v.fetching.Store(true)
	defer v.fetching.Store(false)
	if !v.source.read(&r.area, window.Start, r.bytes(window), false) {
		v.fail(errUnreadable)
		return window, false
	}
	v.room -= window.Size()
	v.copies.Add(1)
	if window.Overlaps(r.watched) {
		part := window.Within(r.watched)
		v.fetches = append(v.fetches, fetch{part, &r.area, maphash.Bytes(digestSeed, r.bytes(part))})
	}
	return window, true
}

// isCurrent reports whether there was a moment at which memory held what each window was found to hold.
// They were copied at different times, and another kernel or the host may be at work.
func (v *view) isCurrent() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.verified == len(v.fetches) {
		return true
	}
	v.fetching.Store(true)
	defer v.fetching.Store(false)
	buffer := make([]byte, max(v.window, mem.PageSize))
	for _, f := range v.fetches {
		if again := buffer[:f.Size()]; !v.source.read(f.from, f.Start, again, true) || maphash.Bytes(digestSeed, again) != f.digest {
			v.fail(errChanged)
			return false
		}
	}
	v.verified = len(v.fetches)
	return true
}

// ownPage adds a page of zeros that only the view has, at the same address for the kernel as for us.
func (v *view) ownPage() (mem.Address, bool) {
	page, ok := sys.Reserve(mem.PageSize)
	if ok {
		v.regions = slices.Insert(v.regions, v.firstEndingAfter(page.Start), &region{area{Span: page}, page, []mem.Span{page}})
	}
	return page.Start, ok
}

// object returns the view's own copy of a T, or nil.
func object[T any](v *view, at mem.Address) *T {
	size := unsafe.Sizeof(*new(T))
	if _, ok := v.Lookup(compute.Address(at) + compute.Address(size) - 1); !ok {
		return nil
	}
	m, ok := v.Lookup(compute.Address(at))
	if !ok || uintptr(m.End-compute.Address(at)) < size {
		return nil
	}
	return hsabind.At[T](mem.Address(m.Host) + at - mem.Address(m.Start))
}

func (v *view) close() {
	for _, r := range v.regions {
		sys.Unmap(r.host)
	}
	v.regions = nil
}
