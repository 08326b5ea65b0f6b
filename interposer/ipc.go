package interposer

import (
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
)

// With guard=end a buffer does not start its block, so its handle must carry the offset. That goes in
// a word that ROCr leaves nearly empty. The words that name the buffer are scrambled too, so that
// an importer without hsasan fails, rather than get the block and read the wrong bytes.
const (
	shiftWord     = 5
	shiftTag      = 0xa5 << 24
	shiftTagMask  = 0xff << 24
	shiftPosition = 12
	shiftScramble = 0x5a5a5a5a
)

func scramble(handle *hsabind.IPCHandle) {
	for i := range 3 {
		handle[i] ^= shiftScramble
	}
}

func addShift(handle *hsabind.IPCHandle, offset Address) {
	handle[shiftWord] |= shiftTag | uint32(offset)<<shiftPosition
	scramble(handle)
}

func takeShift(handle *hsabind.IPCHandle) Address {
	if handle[shiftWord]&shiftTagMask != shiftTag {
		return 0
	}
	offset := Address(handle[shiftWord]>>shiftPosition) % pageSize
	handle[shiftWord] &= 1<<shiftPosition - 1
	scramble(handle)
	return offset
}

// ipcCreate exports the whole block, since the runtime wants the length that it allocated.
func (s *Sanitizer) ipcCreate(c *Call) hsabind.Status {
	pointer, length := c.address(0), c.size(1)
	s.mu.Lock()
	target := s.padded(pointer)
	if target == nil || c.Args[2] == 0 {
		s.mu.Unlock()
		return s.forwardHSA(c)
	}
	fits := pointer == target.user.start && (length == target.requested || length == roundUp(target.requested, pageSize))
	target.exported = true
	base, block, inSlab := s.realBase(target), target.block, target.slab != 0
	if fits && target.family == familyImport {
		block = span{base, target.user.end}
	}
	s.mu.Unlock()
	if !fits {
		return hsabind.ErrorInvalidArgument
	}

	c.Args[0], c.Args[1] = uintptr(base), uintptr(block.size())
	if inSlab {
		c.Args[1] = slabSize
	}
	status := s.forwardHSA(c)
	if status != hsabind.Success {
		return status
	}
	handle := hsabind.At[hsabind.IPCHandle](c.address(2))
	if inSlab {
		handle[hsabind.IPCFragmentWord] |= hsabind.IPCFragmentFlag | uint32((block.start-base)/pageSize)
	}
	if pointer != block.start {
		addShift(handle, pointer-block.start)
		s.noticeOnce("with guard=end, only a process that also runs under hsasan can attach this IPC handle. " +
			"Others will be refused.")
	}
	return status
}

// ipcAttach tracks an import. Its only known size is the caller's length, and its pages are
// another process's, so its redzone never holds a canary.
func (s *Sanitizer) ipcAttach(c *Call) hsabind.Status {
	if c.Args[0] == 0 || c.Args[4] == 0 {
		return s.forwardHSA(c)
	}
	handle := (*hsabind.IPCHandle)(unsafe.Pointer(&c.Scratch))
	*handle = *hsabind.At[hsabind.IPCHandle](c.address(0))
	offset, length := takeShift(handle), c.size(1)
	c.Args[0] = uintptr(hsabind.AddressOf(handle))
	c.Args[1] += uintptr(offset)
	status := s.forwardHSA(c)
	if status != hsabind.Success {
		return status
	}
	base := c.result(4)
	*hsabind.At[Address](c.address(4)) = base + offset

	// The runtime does not check the length, so believe no more of it than is mapped.
	rt := s.runtime.Load()
	info := rt.PointerInfo(base)
	user := spanOf(base+offset, length)
	if info.AgentBase == base {
		user = user.within(spanOf(base, info.SizeInBytes))
	}
	if offset == 0 && (length == 0 || !isMapped(user.end-1) || rt.PointerInfo(user.end-1).AgentBase != base) {
		return status
	}
	block := user.pages()
	if next := rt.PointerInfo(block.end); next.AgentBase != 0 && next.AgentBase <= base {
		block.end += pageSize // the mapping goes on, into the exporter's padding or its other buffers
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heap.insert(chunk{
		block: block, user: user, family: familyImport, place: rt.placeOf(info.Owner),
		allocated: s.traceOf(c), allocator: c.Hook,
	})
	return status
}

// hipIPCGetHandle warns of a handle taken from inside a buffer. What the importer then gets,
// the buffer's start or that pointer, depends on the HIP release.
func (s *Sanitizer) hipIPCGetHandle(c *Call) hsabind.HIPError {
	pointer := c.address(1)
	s.mu.Lock()
	var finding *report.Report
	var buffer span
	if target := s.heap.at(pointer); target != nil && target.family.fromHIP() {
		buffer = target.user
		finding = s.checkRange(c, spanOf(pointer, 1), report.Read)
	}
	s.mu.Unlock()
	if s.Emit(finding) {
		return hsabind.HIPErrorInvalidValue
	}
	if buffer.has(pointer) && pointer != buffer.start {
		frame, _ := symbolize.Host(c.pcs()).UserFrame()
		s.noticeOnce("warning: hipIpcGetMemHandle was given an interior pointer, %d bytes inside a %d-byte buffer. "+
			"The handle shares the whole buffer, and the importer may get its start instead; "+
			"share the start and send the offset.\n%s",
			pointer-buffer.start, buffer.size(), report.FormatStack(report.Stack{frame}))
	}
	return s.forwardHIP(c)
}
