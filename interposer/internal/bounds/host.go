package bounds

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/report"
)

// OverrunBlock returns the block of malloc's that a range starts in and runs past, or an empty one, and
// the return address of the call that allocated it, or 0.
type OverrunBlock func(start, end mem.Address) (blockStart, blockEnd mem.Address, caller uintptr)

// OnHost returns the bug in a call's access to r, if that runs past a block of the host's heap. It needs check_host_buffers.
func (s *Space) OnHost(c call.Call, r mem.Span, direction report.Direction) *diagnose.Finding {
	if s.OverrunBlock == nil || r.Size() == 0 {
		return nil
	}
	start, end, caller := s.OverrunBlock(r.Start, r.End)
	block := mem.Between(start, end)
	if start == 0 || !agreesWithAllocator(block) {
		return nil
	}
	region := diagnose.Region{Span: block, Address: max(end, r.Start), Memory: diagnose.Memory{Text: "host heap memory"}}
	if caller != 0 {
		region.Allocated = s.Stacks.Put([]uintptr{caller}, c.Thread())
	}
	f := In(c, report.HeapBufferOverflow, region.Address)
	f.Access, f.Regions = diagnose.AccessTo(r, direction), []diagnose.Region{region}
	return f
}

// agreesWithAllocator reads the size that glibc keeps before a block, in case that was freed and allocated again unseen.
func agreesWithAllocator(block mem.Span) (agrees bool) {
	const flags, mapped, overhead, mostRounding = 7, 2, 8, 64
	hsabind.Try(func() {
		word := *hsabind.At[uint64](block.Start - 8)
		usable, slack := word&^flags-overhead, uint64(mostRounding)
		if word&mapped != 0 {
			slack = 2 << 20 // it may have huge pages
		}
		agrees = usable >= block.Size() && usable-block.Size() <= slack
	})
	return agrees
}
