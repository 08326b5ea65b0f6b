package streams

import (
	"fmt"
	"strings"

	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/footprint"
	"github.com/hsasan/hsasan/interposer/internal/hazard"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/report"
)

// place is where an operation runs.
type place struct {
	kind   placeKind
	device int32
	handle uintptr
	number int         // of a stream, or of the thread whose own it is
	graph  stack.Trace // the launch of the graph that it is a node of
}

type placeKind uint8

const (
	onHost placeKind = iota
	onNullStream
	onThreadStream
	onBlockingStream
	onNonBlockingStream
	onUnknownStream
	onQueue
	onEngine
)

func (p place) isHSA() bool { return p.kind >= onQueue }

// stream is the short name.
func (p place) stream() string {
	switch p.kind {
	case onNullStream:
		return "the null stream"
	case onThreadStream:
		return fmt.Sprintf("the per-thread stream of T%d", p.number)
	case onBlockingStream, onNonBlockingStream:
		return fmt.Sprintf("stream %d", p.number)
	case onQueue:
		return fmt.Sprintf("HSA queue %#x", p.handle)
	case onEngine:
		return "an HSA copy"
	}
	return ""
}

func (p place) String() string {
	name := p.stream()
	switch p.kind {
	case onNullStream, onThreadStream:
		name += fmt.Sprintf(" (device %d)", p.device)
	case onBlockingStream:
		name += fmt.Sprintf(" (%#x, device %d)", p.handle, p.device)
	case onNonBlockingStream:
		name += fmt.Sprintf(" (%#x, non-blocking, device %d)", p.handle, p.device)
	}
	if p.graph.Known {
		return "a graph on " + name
	}
	return name
}

// location is where a race's bytes start for the host, and what holds them.
type location struct {
	at      mem.Address
	regions []diagnose.Region
}

// accuse needs the lock. It notes what holds the bytes now, as they may be freed before the race is certain.
func (k *Check) accuse(r *hazard.Race) bool {
	type side struct {
		stack  stack.ID
		kernel *code.Kernel
	}
	at := k.onHost(r.Bytes).Start
	var regions []diagnose.Region
	switch l := k.Space.LocateInOurs(at, nil); {
	case l.Holder != nil && k.isHIPs(&l.Holder.Chunk):
		return false
	case l.Holder != nil:
		regions = diagnose.Regions(l.Holder, at)
	case l.Variable != nil:
		regions = []diagnose.Region{diagnose.Variable(l.Variable, at)}
	default:
		if p := k.pinAt(at); p != nil {
			regions = []diagnose.Region{diagnose.Pin(p, at)}
		}
	}
	earlier, later := operationOf(r.Earlier.Op), operationOf(r.Later.Op)
	r.Key, r.Note = [2]side{{earlier.by.Stack, earlier.launch.Kernel}, {later.by.Stack, later.launch.Kernel}}, location{at, regions}
	return true
}

func (k *Check) report(r *hazard.Race) {
	earlier, later := operationOf(r.Earlier.Op), operationOf(r.Later.Op)
	where := r.Note.(location)
	f := &diagnose.Finding{
		Kind: report.StreamRace, Address: where.at, Detail: later.noun() + " vs " + earlier.noun(),
		Regions: where.regions, Hints: []string{k.advice(earlier, later)},
	}
	if later.Actor == hazard.Host && later.what != hostAccess {
		f.Kind = report.FreeWhileInUse
	}
	own, other := later.side(r.Later.Use, r.Bytes), earlier.side(r.Earlier.Use, r.Bytes)
	own.Access.Address, other.Access.Address = report.Address(where.at), report.Address(where.at)
	f.Access, f.Label, f.By, f.Previous = &own.Access, own.Label, own.By, []diagnose.Previous{other}
	for _, op := range []*operation{later, earlier} {
		if op.what == transfer && op.on.graph.Known {
			f.Suspects, f.SuspectsTitle = []diagnose.Suspect{{Function: "the graph", By: op.on.graph}}, "replayed by"
		}
	}
	k.Verdict.Report(f)
}

func (op *operation) noun() string {
	switch op.what {
	case kernel:
		return "kernel"
	case transfer:
		if bytes := &op.Footprint().Bytes; len(bytes[footprint.Flag])+len(bytes[footprint.Poll]) > 0 {
			return "stream operation"
		}
		if len(op.Footprint().Bytes[footprint.Read]) == 0 {
			return "fill"
		}
		return "copy"
	case allocation:
		return "allocation"
	case hostAccess:
		return "host access"
	}
	return "free"
}

func (op *operation) side(use footprint.Use, bytes mem.Span) diagnose.Previous {
	side := diagnose.Previous{Access: *diagnose.AccessTo(bytes, diagnose.DirectionOf(use.Changes())), By: diagnose.Actor{Call: op.by}}
	switch {
	case op.what == kernel:
		side.By = diagnose.Actor{OnGPU: true, GPU: op.gpu, Launch: &op.launch, Site: op.Footprint().SiteOf(use, bytes.Start)}
		if use == footprint.Update || use == footprint.Count {
			side.Label = "ATOMIC UPDATE"
		}
	case op.what == allocation:
		side.Label = "ALLOCATION"
	case use == footprint.Life:
		side.Label = "FREE"
	}
	side.By.Stream = op.on.String()
	return side
}

// advice says which wait would order two operations.
func (k *Check) advice(earlier, later *operation) string {
	first, second := "the "+earlier.noun(), "the "+later.noun()
	if first == second {
		first, second = "the previous "+earlier.noun(), "this "+later.noun()
	}
	if later.Actor == hazard.Host && later.what != hostAccess {
		second = strings.TrimPrefix(k.Table.Hooks[later.function].Name, "__")
	}
	from, to := earlier.on, later.on
	switch {
	case from.isHSA() && to.isHSA():
		return fmt.Sprintf("Make %s wait for the completion signal of %s: as a copy's dependency, in a barrier packet, or on the host. "+
			"Within one queue, set the barrier bit. In OpenMP, add a depend clause or a taskwait; in OpenCL, an event to the wait list.", second, first)
	case from.isHSA():
		return fmt.Sprintf("Wait for the completion signal of %s before %s.", first, second)
	case to.kind == onHost || to.isHSA():
		return fmt.Sprintf("Before %s, call hipStreamSynchronize on %s, or hipEventSynchronize on an event that is recorded there after %s.",
			second, from.stream(), first)
	case from.graph.Known && from == to:
		return fmt.Sprintf("No path of the graph leads from one node to the other. Add a dependency between %s and %s; "+
			"in a capture, that is hipEventRecord and hipStreamWaitEvent.", first, second)
	}
	advice := fmt.Sprintf("Call hipEventRecord on %s after %s, and hipStreamWaitEvent on %s before %s. Or use one stream for both.",
		from.stream(), first, to.stream(), second)
	if earlier.what == free {
		advice = fmt.Sprintf("Free the buffer after its last use: call hipEventRecord on %s after %s, then hipStreamWaitEvent on %s, and then hipFreeAsync.",
			to.stream(), second, from.stream())
	}
	switch {
	case from.device != to.device:
		advice += fmt.Sprintf(" They are on different devices, and hipDeviceSynchronize waits for device %d only while that is the current one.", from.device)
	case min(from.kind, to.kind) == onNullStream:
		advice += " The null stream is not ordered with streams that are made with hipStreamNonBlocking."
	}
	return advice
}
