package streams

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/ebitengine/purego"

	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/internal/procmaps"
	"github.com/hsasan/hsasan/internal/runtimelib"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/footprint"
	"github.com/hsasan/hsasan/interposer/internal/guard"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/spin"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/sys"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// These follow the host's own accesses, on the mock.

type hostState struct {
	// reaches lists where each kernel has used the host's memory with no argument that points there.
	reaches map[*code.Kernel][]mem.Address
	// views are those of regions that a call under way is releasing.
	views  map[report.ThreadID][]mem.Span
	sites  map[stack.ID]hostSite
	waited time.Duration // for the verdict on a read
}

// hostSite is what is known of the code that has made an access.
type hostSite struct {
	spin.Access
	ofRuntime, polls bool
}

// claim needs the lock. It protects the host's memory in a range, which is at the host's addresses.
func (k *Check) claim(op *operation, r mem.Span, level guard.Level) {
	for _, region := range k.guards.Overlapping(r) {
		if region.Claim(&op.Op, r, level); level == guard.All {
			op.claimed = append(op.claimed, r.Pages().Within(region.Span))
		}
	}
}

// claimArguments protects the buffers that a kernel may well use. Only its footprint decides whether it does.
func (k *Check) claimArguments(op *operation, d *work.Dispatch) {
	const mostManaged = 32
	regions := k.guards.Overlapping(mem.Everything())
	if len(regions) == 0 {
		return
	}
	givenManaged := false
	for _, list := range [...][]mem.Address{d.Pointers, k.host.reaches[d.Kernel]} {
		for _, pointer := range list {
			for _, region := range k.guards.Overlapping(k.onHost(mem.SpanOf(pointer, mem.PageSize))) {
				if region.Kind == guard.Registered || region.Has(pointer) {
					k.claim(op, region.Span, guard.All)
					givenManaged = givenManaged || region.Kind == guard.Managed
				}
			}
		}
	}
	// Managed buffers tend to point to each other, and variables need no argument.
	for _, region := range k.guards.Managed() {
		if region.Kind == guard.Variable || givenManaged && len(k.guards.Managed()) <= mostManaged {
			k.claim(op, region.Span, guard.All)
		}
	}
}

// claimTouched protects the rest of what a kernel has used, and remembers it for its next launch.
func (k *Check) claimTouched(op *operation, of *code.Kernel) {
	const mostReaches, mostKernels = 8, 1 << 12
	if len(k.guards.Overlapping(mem.Everything())) == 0 {
		return
	}
	var last mem.Span
	for span := range op.Footprint().Spans {
		if last.Covers(span) {
			continue
		}
		chunk, _ := k.Space.Heap.At(span.Start)
		last = chunk.Block
		for _, region := range k.guards.Overlapping(k.onHost(mem.Between(span.Start, max(span.End, last.End)))) {
			if op.hasClaimed(region.Span) || k.graph.Knows(&op.Op) {
				continue
			}
			k.claim(op, region.Span, guard.All)
			if k.host.reaches == nil || len(k.host.reaches) > mostKernels {
				k.host.reaches = map[*code.Kernel][]mem.Address{}
			}
			known := k.host.reaches[of]
			k.host.reaches[of] = append(known[max(0, len(known)+1-mostReaches):], region.Start)
		}
	}
}

func (op *operation) hasClaimed(r mem.Span) bool {
	return slices.ContainsFunc(op.claimed, func(claimed mem.Span) bool { return claimed.Covers(r) })
}

// signal needs the lock. It reports whether an operation may raise a flag that the host could poll without our hearing of it.
func (k *Check) signal(op *operation, f *footprint.Footprint) (unheard bool) {
	var buffer mem.Span
	var exposed exposure
	for use, span := range f.Signals() {
		if !buffer.Has(span.Start) {
			chunk, _ := k.Space.Heap.At(span.Start)
			buffer, exposed = chunk.Block, k.exposureOf(span.Start)
		}
		if exposed == private || exposed == elsewhere && use != footprint.Flag {
			continue
		}
		if span = k.onHost(span); !op.hasClaimed(span) {
			return true
		}
		for _, region := range k.guards.Overlapping(span) {
			region.Signalled(&op.Op, span)
		}
	}
	return false
}

// Registered follows the registration of the program's own memory. The pages that it shares with other data stay as they are.
func (k *Check) Registered(r mem.Span) {
	pages := mem.Between(mem.RoundUp(r.Start, mem.PageSize), mem.PageOf(r.End))
	if !k.Exact || pages.Start >= pages.End {
		return
	}
	if hasOwnMapping(r) {
		pages = r.Pages()
	}
	m, ok := procmaps.Read().Find(uint64(pages.Start))
	isStack := m.Path == "[stack]"
	if ok && m.End >= uint64(pages.End) && m.Readable && m.Writable && !m.Executable && !m.Shared && !m.IsFile() && !isStack {
		k.lock()
		defer k.unlock()
		k.guards.Add(pages, guard.Registered)
	}
}

// hasOwnMapping reports whether a range starts a large block of glibc's malloc, whose pages hold nothing else.
func hasOwnMapping(r mem.Span) bool {
	const headerSize, isMapped = 16, 2
	header := new(sys.Peeker).Read(uintptr(r.Start-headerSize), headerSize)
	if r.Start%mem.PageSize != headerSize || len(header) < headerSize {
		return false
	}
	offset, size := binary.LittleEndian.Uint64(header), binary.LittleEndian.Uint64(header[8:])
	// Later releases leave the header out of the size.
	rest := size % mem.PageSize
	return offset == 0 && (rest == isMapped || rest == mem.PageSize-headerSize+isMapped) && size+headerSize >= r.Pages().Size()
}

// Unregistered says that host memory is no longer the GPUs' to use, though it is still there.
func (k *Check) Unregistered(c call.Call, r mem.Span) {
	k.lock()
	defer k.unlock()
	if views := k.guards.Remove(r); views != nil {
		if k.host.views == nil {
			k.host.views = map[report.ThreadID][]mem.Span{}
		}
		k.host.views[c.Thread()] = append(k.host.views[c.Thread()], views...)
		k.leaving.Store(int32(len(k.host.views)))
	}
}

// Returned implements observe.Calls. By now the runtime has waited for the work that used a released region.
func (k *Check) Returned(c call.Call, _ uintptr) {
	if k.leaving.Load() == 0 || c.Nested() {
		return
	}
	k.lock()
	defer k.unlock()
	for _, view := range k.host.views[c.Thread()] {
		sys.Unmap(view)
	}
	delete(k.host.views, c.Thread())
	k.leaving.Store(int32(len(k.host.views)))
}

// Faulted is a thread's load or store in a region, and reports whether we had protected its page.
// The stack starts just after the instruction's first byte.
func (k *Check) Faulted(c call.Call, at mem.Address, write bool) (heard bool) {
	by := c.Stack()
	site := k.siteOf(c, by.Stack)
	use := footprint.Read
	switch {
	case site.Atomic:
		use = footprint.Flag
	case write:
		use = footprint.Write
	case site.polls:
		use = footprint.Poll
	}
	// A vector may reach past what the program means to read.
	touched := mem.SpanOf(at, 1)
	if site.Size > 0 && site.Size <= footprint.FlagSize {
		touched = mem.SpanOf(at, uint64(site.Size))
	}
	if heard = k.access(by, touched, use, write, site.ofRuntime); heard && use == footprint.Read && !site.ofRuntime {
		k.awaitVerdict()
	}
	return heard
}

// Passing comes before a system call is given a range.
func (k *Check) Passing(c call.Call, r mem.Span, how cabi.Passing) {
	by := c.Stack()
	k.lock()
	defer k.unlock()
	switch how {
	case cabi.PassingOut:
		k.noteAccess(by, r, footprint.Read)
	case cabi.PassingIn:
		k.noteAccess(by, mem.SpanOf(r.Start, 1), footprint.Write)
	}
	for _, region := range k.guards.Overlapping(r) {
		if how == cabi.PassingUnknown {
			region.OpenAll()
		} else {
			region.Open(r, how == cabi.PassingIn)
		}
	}
}

// access opens a page, and reports whether work had claimed it.
func (k *Check) access(by stack.Trace, r mem.Span, use footprint.Use, write, ofRuntime bool) (claimed bool) {
	k.lock()
	defer k.unlock()
	first := mem.SpanOf(r.Start, 1)
	for _, region := range k.guards.Overlapping(first) {
		if claimed = region.Hears(first, write); claimed && !ofRuntime {
			k.noteAccess(by, r, use)
		}
		region.Open(first, write)
	}
	return claimed
}

func (k *Check) noteAccess(by stack.Trace, r mem.Span, use footprint.Use) {
	op := k.submit(&operation{what: hostAccess, by: by}, nil)
	k.graph.Describe(&op.Op, footprint.Of(use, k.onDevice(mem.Line(r.Start, r.Size())).Hull()))
}

// awaitVerdict gives the kernels under way a moment to end, since a program that has read too soon may abort on what it got.
func (k *Check) awaitVerdict() {
	const most = time.Second // in a whole run
	k.lock()
	patience := most - k.host.waited
	k.unlock()
	if patience <= 0 {
		return
	}
	start := time.Now()
	sys.Await(patience, func() bool {
		k.lock()
		defer k.unlock()
		return len(k.dispatches) == 0
	})
	k.lock()
	defer k.unlock()
	k.host.waited += time.Since(start)
}

func (k *Check) siteOf(c call.Call, id stack.ID) hostSite {
	k.lock()
	site, known := k.host.sites[id]
	k.unlock()
	if known || len(c.PCs()) == 0 {
		return site
	}
	pcs := slices.Clone(c.PCs())
	pcs[0]--
	roleAt := func(pc uintptr) runtimelib.Role { return runtimelib.RoleOf(k.Table.Callers.ModuleAt(pc)) }
	var memory sys.Peeker
	machine := spin.Code{Read: memory.Read, Submits: func(function uintptr) bool { return k.submitters()[function] }}
	site = hostSite{Access: machine.Describe(pcs[0]), polls: machine.Polls(pcs)}
	if i := slices.IndexFunc(pcs, func(pc uintptr) bool { return roleAt(pc) != runtimelib.System }); i >= 0 {
		site.ofRuntime = roleAt(pcs[i]) != runtimelib.Program
	}
	k.lock()
	defer k.unlock()
	if k.host.sites == nil {
		k.host.sites = map[stack.ID]hostSite{}
	}
	k.host.sites[id] = site
	return site
}

// findSubmitters lists our entry points for the functions of HIP that do more than ask or wait.
func (k *Check) findSubmitters() map[uintptr]bool {
	found := map[uintptr]bool{}
	for _, hook := range k.Table.Hooks {
		if hook.Library == call.LibraryHIP && (hook.Gate == call.GateChecked || hook.Gate == call.GateLaunch) {
			if entry, err := purego.Dlsym(purego.RTLD_DEFAULT, hook.Name); err == nil {
				found[entry] = true
			}
		}
	}
	return found
}
