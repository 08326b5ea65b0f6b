package call

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// None is the arguments of a function that has none.
type None struct{}

// Word is an argument that is only passed on.
type Word uintptr

// Uint32 is a 32-bit argument, whose word's upper half is undefined.
type Uint32 uintptr

// Get returns the argument.
func (u Uint32) Get() uint32 { return uint32(u) }

// Pointer is an argument that points to a T. It is no Go pointer, since the program may pass anything.
type Pointer[T any] mem.Address

// PointerTo is for memory that Go does not move.
func PointerTo[T any](value *T) Pointer[T] { return Pointer[T](hsabind.AddressOf(value)) }

// Get returns nil for a null pointer.
func (p Pointer[T]) Get() *T { return hsabind.At[T](mem.Address(p)) }

// List returns the array at the pointer. It is empty for a null pointer or an absurd count.
func (p Pointer[T]) List(count uint64) []T {
	const absurd = 1 << 32
	if p == 0 || count >= absurd {
		return nil
	}
	return hsabind.SliceAt[T](mem.Address(p), int(count))
}
