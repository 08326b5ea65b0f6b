package mock

import (
	"unsafe"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/kfd"
)

// The queues' own accesses go through the page table, so that a bad address faults.

// run returns the start of [addr, addr+size) that is contiguous in this process.
func (g *gpu) run(addr compute.Address, size uint64, write bool) ([]byte, error) {
	m, ok := g.pages.Lookup(addr)
	if !ok || write && !m.Writable {
		return nil, &compute.PageFaultError{Address: addr, ReadOnly: ok}
	}
	return sliceAt[byte](m.Host+uintptr(addr-m.Start), min(size, uint64(m.End-addr))), nil
}

// bytes returns all of [addr, addr+size), which must lie in one mapping.
func (g *gpu) bytes(addr compute.Address, size uint64, write bool) ([]byte, error) {
	memory, err := g.run(addr, size, write)
	if err == nil && uint64(len(memory)) < size {
		return nil, &compute.PageFaultError{Address: addr + compute.Address(len(memory))}
	}
	return memory, err
}

// object returns the T at addr. As in hardware, the address bits below its alignment are ignored.
func object[T any](g *gpu, addr compute.Address, write bool) (*T, error) {
	var zero *T
	memory, err := g.bytes(addr&^compute.Address(unsafe.Alignof(*zero)-1), uint64(unsafe.Sizeof(*zero)), write)
	if err != nil {
		return nil, err
	}
	return (*T)(unsafe.Pointer(&memory[0])), nil
}

func (g *gpu) signal(handle kfd.SignalHandle) (*kfd.Signal, error) {
	return object[kfd.Signal](g, compute.Address(handle), true)
}
