package interposer

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
)

// HIP refuses most bad copies before they reach HSA, and does many good ones with
// its own kernels or on the CPU, so they are checked at its entry points.

// shape reads the transfer from a call's arguments.
type shape func(c *Call) transfer

func linearCopy(to, from, size int) shape {
	return func(c *Call) transfer { return linearTransfer(c.address(to), c.address(from), c.size(size)) }
}

func linearFill(elementSize uint64) shape {
	return func(c *Call) transfer { return transfer{to: line(c.address(0), multiply(c.size(2), elementSize))} }
}

func rectangle(base Address, pitch, width, rows uint64) box {
	return boxAt(base, pitch, 0, [3]uint64{}, [3]uint64{width, rows, 1})
}

func copy2D(c *Call) transfer {
	return transfer{
		rectangle(c.address(0), c.size(1), c.size(4), c.size(5)),
		rectangle(c.address(2), c.size(3), c.size(4), c.size(5)),
	}
}

func fill2D(c *Call) transfer {
	return transfer{to: rectangle(c.address(0), c.size(1), c.size(3), c.size(4))}
}

func cuboid(memory hsabind.HIPPitchedPointer, at, extent hsabind.HIPExtent) box {
	return boxAt(memory.Pointer, memory.Pitch, multiply(memory.Pitch, memory.Rows),
		[3]uint64{at.X, at.Y, at.Z}, [3]uint64{extent.X, extent.Y, extent.Z})
}

func copy3D(argument int) shape {
	return func(c *Call) transfer {
		if c.Args[argument] == 0 {
			return transfer{}
		}
		p := hsabind.At[hsabind.HIPCopy3D](c.address(argument))
		if p.Source.Array != 0 || p.Destination.Array != 0 {
			return transfer{} // the extent then counts elements of a size that only HIP knows
		}
		return transfer{cuboid(p.Destination.Linear, p.Destination.Position, p.Extent), cuboid(p.Source.Linear, p.Source.Position, p.Extent)}
	}
}

// fill3D's two structs are passed on the stack.
func fill3D(c *Call) transfer {
	memory := hsabind.HIPPitchedPointer{Pointer: c.address(6), Pitch: c.size(7), Width: c.size(8), Rows: c.size(9)}
	return transfer{to: cuboid(memory, hsabind.HIPExtent{}, hsabind.HIPExtent{X: c.size(10), Y: c.size(11), Z: c.size(12)})}
}

func copyParam2D(c *Call) transfer {
	if c.Args[0] == 0 {
		return transfer{}
	}
	p := hsabind.At[hsabind.HIPCopy2D](c.address(0))
	side := func(side hsabind.HIPCopy2DSide) box {
		if side.Array != 0 || side.Host != 0 && side.Device != 0 {
			return box{}
		}
		return boxAt(side.Host|side.Device, side.Pitch, 0, [3]uint64{side.X, side.Y}, [3]uint64{p.Width, p.Rows, 1})
	}
	return transfer{side(p.Destination), side(p.Source)}
}

const noStream = -1

// hipTransfer declares a copy or fill. The last argument of an asynchronous one is its stream.
func hipTransfer(name string, words int, async bool, shape shape) Hook {
	stream := noStream
	if async {
		stream = words - 1
	}
	return hook(name, words, GateChecked, transferOnStream(stream, shape))
}

func transferOnStream(stream int, shape shape) func(*Sanitizer, *Call) hsabind.HIPError {
	return func(s *Sanitizer, c *Call) hsabind.HIPError {
		t := shape(c)
		capturing := func() bool { return stream != noStream && s.capturing(c, stream) }
		if !s.admitsHIP(c, t, capturing) {
			return hsabind.HIPErrorInvalidValue
		}
		if s.options.PinMlocked && !capturing() {
			s.registerMlocked(t)
		}
		s.countTransfer(c, t)
		result := s.forwardHIP(c)
		if stream == noStream {
			s.synchronised(c)
		}
		return result
	}
}

func (s *Sanitizer) admitsHIP(c *Call, t transfer, capturing func() bool) bool {
	s.mu.Lock()
	finding := s.checkTransfer(c, t)
	var reserved bool
	if finding != nil {
		holder := s.heap.at(Address(finding.Address))
		reserved = holder != nil && holder.family == familyReservation
	}
	s.mu.Unlock()
	if reserved && capturing() {
		return true // a graph maps its own allocations only when it is launched
	}
	return !s.Emit(finding) || finding.Overlap != nil
}

// capturing reports whether the stream in an argument records its work into a graph instead of doing it.
func (s *Sanitizer) capturing(c *Call, argument int) bool {
	stream := c.Args[argument]
	if stream == 0 && strings.HasSuffix(s.nameOf(c), perThreadSuffix) {
		stream = hsabind.HIPStreamPerThread
	}
	var status uint32
	query := s.hipFunction("hipStreamIsCapturing")
	return stream != 0 && query != 0 && query.Call(stream, uintptr(unsafe.Pointer(&status))) == 0 && status != 0
}

func (s *Sanitizer) hipFunction(name string) hsabind.Func {
	found, ok := s.hipFunctions.Load(name)
	if !ok {
		found = s.FindHIP(name)
		s.hipFunctions.Store(name, found)
	}
	function, _ := found.(hsabind.Func)
	return function
}

// symbolSide is the argument of a symbol copy that names the symbol.
type symbolSide int

const (
	toSymbol   symbolSide = 0
	fromSymbol symbolSide = 1
)

// symbolCopy looks the symbol up only when HIP, which knows its size, has refused the copy.
func symbolCopy(side symbolSide) func(*Sanitizer, *Call) hsabind.HIPError {
	return func(s *Sanitizer, c *Call) hsabind.HIPError {
		buffer, direction := line(c.address(1-int(side)), c.size(2)), report.Write
		t := transfer{from: buffer}
		if side == fromSymbol {
			t, direction = transfer{to: buffer}, report.Read
		}
		capturing := func() bool { return s.hooks[c.Hook].Words > 5 && s.capturing(c, 5) }
		if !s.admitsHIP(c, t, capturing) {
			return hsabind.HIPErrorInvalidValue
		}
		if s.options.PinMlocked && !capturing() {
			s.registerMlocked(t)
		}
		s.countHostSide(c, buffer)
		result := s.forwardHIP(c)
		if result == hsabind.HIPSuccess {
			s.synchronised(c)
			return result
		}
		s.Emit(s.checkSymbolRange(c, c.Args[side], c.size(3), buffer.width, direction))
		return s.forwardHIP(c) // fails again, which restores HIP's last error
	}
}

func (s *Sanitizer) checkSymbolRange(c *Call, symbol uintptr, offset, size uint64, direction report.Direction) *report.Report {
	var start Address
	var length uint64
	lookups := []hsabind.Func{s.hipFunction("hipGetSymbolAddress"), s.hipFunction("hipGetSymbolSize")}
	if slices.Contains(lookups, 0) ||
		lookups[0].Call(uintptr(unsafe.Pointer(&start)), symbol) != 0 ||
		lookups[1].Call(uintptr(unsafe.Pointer(&length)), symbol) != 0 || add(offset, size) <= length {
		return nil
	}
	bad := spanOf(start, max(offset, length)).end
	finding := reportAt(c, report.GlobalBufferOverflow, bad)
	finding.Access = &report.Access{Direction: direction, Address: report.Address(spanOf(start, offset).end), Size: size}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.diagnoseGlobal(finding, start)
	for i := range finding.Regions {
		finding.Regions[i].Address = report.Address(bad)
	}
	return finding
}
