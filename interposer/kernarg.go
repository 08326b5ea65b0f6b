package interposer

import (
	"fmt"

	"github.com/hsasan/hsasan/interposer/report"
)

// shortKernarg returns the program's buffer that holds a kernel's arguments, if it
// is shorter than the kernarg segment. The caller holds mu.
func (s *Sanitizer) shortKernarg(d *dispatch) *chunk {
	buffer := s.heap.live(d.kernarg)
	if buffer == nil || buffer.owner != ownerProgram || !buffer.family.allocated() ||
		spanOf(d.kernarg, uint64(d.kernel.KernargSize)).end <= buffer.user.end {
		return nil
	}
	return buffer
}

// checkKernarg describes a buffer that is too short for its kernel's arguments. No access
// shows that, since compilers read arguments in blocks that overrun any buffer. The caller holds mu.
func (s *Sanitizer) checkKernarg(d *dispatch, buffer *chunk) *report.Report {
	arguments := spanOf(d.kernarg, d.kernel.layout().size)
	if arguments.size() == 0 || arguments.end <= buffer.user.end {
		return nil
	}
	bad, kernel := max(arguments.start, buffer.user.end), s.describeLaunch(d.launch)
	return &report.Report{
		Kind: report.HeapBufferOverflow, Address: report.Address(bad), Detail: "kernel arguments",
		Access: &report.Access{Direction: report.Read, Address: report.Address(arguments.start), Size: arguments.size()},
		Stack:  kernel.Launch.Stack, Thread: kernel.Launch.Thread, Regions: s.describeAround(buffer, bad),
		Hints: []string{fmt.Sprintf("%s has %d bytes of arguments. Size the packet's kernarg_address by "+
			"HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE.", kernel.Name, arguments.size())},
	}
}

// zeroRedzone takes the canary out of a short kernarg buffer. Many programs leave out
// the hidden arguments, and count on the rest of a fresh page to make them zero.
func (s *Sanitizer) zeroRedzone(c *Call, ref chunkRef) {
	s.verifyCanaries(c, suspected{chunk: ref})
	s.canaries.mu.Lock()
	defer s.canaries.mu.Unlock()
	s.mu.Lock()
	buffer := s.heap.find(ref)
	if buffer == nil || buffer.state != stateLive || buffer.list == listNone {
		s.mu.Unlock()
		return
	}
	s.heap.enlist(buffer, listArmed) // so that it is not armed later, and its free waits for us
	armed, zone, pool := buffer.canary != canaryNone, buffer.canaryZones()[0], buffer.pool
	buffer.canary = canaryNone
	s.mu.Unlock()
	if armed {
		s.moveCanary(pool, zone, make([]byte, zone.size()), report.Write)
	}
}
