package hip

import (
	"cmp"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
)

// These are the arguments of the copies and fills. A transfer is empty where only HIP can know its bytes, or will refuse it.

func sizeOf[Element any]() uint64 { return uint64(unsafe.Sizeof(*new(Element))) }

type driverCopy struct {
	To, From mem.Address
	Size     uint64
}

func (a driverCopy) transfer() mem.Transfer { return mem.Linear(a.To, a.From, a.Size) }

type memcpy struct {
	driverCopy
	_ call.Word
}

type memcpyWithStream struct {
	memcpy
	Stream rocm.Stream
}

type peerCopy struct {
	To   mem.Address
	_    call.Word
	From mem.Address
	_    call.Word
	Size uint64
}

func (a peerCopy) transfer() mem.Transfer { return mem.Linear(a.To, a.From, a.Size) }

type memcpy2D struct {
	To                     mem.Address
	ToPitch                uint64
	From                   mem.Address
	FromPitch, Width, Rows uint64
	_                      call.Word
}

func (a memcpy2D) transfer() mem.Transfer {
	return mem.Transfer{To: mem.Rectangle(a.To, a.ToPitch, a.Width, a.Rows), From: mem.Rectangle(a.From, a.FromPitch, a.Width, a.Rows)}
}

// linearSide picks a driver copy's pointer without its memory type, whose values differ between releases.
func linearSide(host, device, array mem.Address) mem.Address {
	if array != 0 || host != 0 && device != 0 {
		return 0
	}
	return host | device
}

type driverCopy2D struct {
	Copy call.Pointer[hsabind.HIPCopy2D]
}

func (a driverCopy2D) transfer() mem.Transfer {
	p := a.Copy.Get()
	if p == nil {
		return mem.Transfer{}
	}
	box := func(side hsabind.HIPCopy2DSide) mem.Box {
		return mem.BoxAt(linearSide(side.Host, side.Device, side.Array), side.Pitch, 0, [3]uint64{side.X, side.Y}, [3]uint64{p.Width, p.Rows, 1})
	}
	return mem.Transfer{To: box(p.Destination), From: box(p.Source)}
}

func cuboid(memory hsabind.HIPPitchedPointer, at, extent hsabind.HIPExtent) mem.Box {
	return mem.BoxAt(memory.Pointer, memory.Pitch, mem.Multiply(memory.Pitch, memory.Rows),
		[3]uint64{at.X, at.Y, at.Z}, [3]uint64{extent.X, extent.Y, extent.Z})
}

// packed is pitched memory whose pitch and rows, where they are 0, are the copy's own.
func packed(pointer mem.Address, pitch, rows uint64, extent hsabind.HIPExtent) hsabind.HIPPitchedPointer {
	return hsabind.HIPPitchedPointer{Pointer: pointer, Pitch: cmp.Or(pitch, extent.X), Rows: cmp.Or(rows, extent.Y)}
}

func cuboidCopy(to, from hsabind.HIPCopy3DSide, extent hsabind.HIPExtent) mem.Transfer {
	if from.Array != 0 || to.Array != 0 {
		return mem.Transfer{} // the extent then counts elements of a size that only HIP knows
	}
	return mem.Transfer{To: cuboid(to.Linear, to.Position, extent), From: cuboid(from.Linear, from.Position, extent)}
}

type memcpy3D struct {
	Copy call.Pointer[hsabind.HIPCopy3D]
}

func (a memcpy3D) transfer() mem.Transfer {
	if p := a.Copy.Get(); p != nil {
		return cuboidCopy(p.Destination, p.Source, p.Extent)
	}
	return mem.Transfer{}
}

type peerCopy3D struct{ Copy call.Pointer[rocm.PeerCopy3D] }

func (a peerCopy3D) transfer() mem.Transfer {
	if p := a.Copy.Get(); p != nil {
		return cuboidCopy(p.Destination, p.Source, p.Extent)
	}
	return mem.Transfer{}
}

type driverCopy3D struct {
	Copy call.Pointer[rocm.DriverCopy3D]
}

func (a driverCopy3D) transfer() mem.Transfer {
	p := a.Copy.Get()
	if p == nil {
		return mem.Transfer{}
	}
	box := func(side rocm.DriverCopy3DSide) mem.Box {
		return cuboid(packed(linearSide(side.Host, side.Device, side.Array), side.Pitch, side.Rows, p.Extent), side.Position, p.Extent)
	}
	return mem.Transfer{To: box(p.Destination), From: box(p.Source)}
}

type memset[Element any] struct {
	To    mem.Address
	_     call.Word
	Count uint64
}

func (a memset[Element]) transfer() mem.Transfer {
	return mem.Transfer{To: mem.Line(a.To, mem.Multiply(a.Count, sizeOf[Element]()))}
}

type memset2D struct {
	To          mem.Address
	Pitch       uint64
	_           call.Word
	Width, Rows uint64
}

func (a memset2D) transfer() mem.Transfer {
	return mem.Transfer{To: mem.Rectangle(a.To, a.Pitch, a.Width, a.Rows)}
}

// memsetD2D's width counts elements. Where the rows adjoin, HIP 7.2 takes it as bytes, and programs that pass bytes work.
type memsetD2D[Element any] memset2D

func (a memsetD2D[Element]) transfer() mem.Transfer {
	if a.Rows > 1 && a.Width != a.Pitch {
		a.Width = mem.Multiply(a.Width, sizeOf[Element]())
	}
	return memset2D(a).transfer()
}

// memset3D's two structs are passed on the stack. Only the asynchronous form has the stream.
type memset3D struct {
	_      call.Word
	Stream rocm.Stream
	_      [4]call.Word
	Memory hsabind.HIPPitchedPointer
	Extent hsabind.HIPExtent
}

func (a memset3D) stream() rocm.Stream { return a.Stream }
func (a memset3D) transfer() mem.Transfer {
	return mem.Transfer{To: cuboid(a.Memory, hsabind.HIPExtent{}, a.Extent)}
}

type writeValue[Value any] struct {
	Stream rocm.Stream
	At     mem.Address
	_      [2]call.Word
}

func (a writeValue[Value]) transfer() mem.Transfer {
	return mem.Transfer{To: mem.Line(a.At, sizeOf[Value]())}
}

type waitValue[Value any] struct {
	Stream rocm.Stream
	At     mem.Address
	_      [3]call.Word
}

func (a waitValue[Value]) transfer() mem.Transfer {
	return mem.Transfer{From: mem.Line(a.At, sizeOf[Value]())}
}
