package pagetable

import (
	"errors"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/internal/procmaps"
	"github.com/hsasan/hsasan/mock/compute"
)

// HostMemory finds the process's ordinary memory, which a GPU with XNACK may touch.
type HostMemory struct {
	isDevice func(inode uint64) bool

	mu       sync.Mutex
	maps     *os.File // nil when the kernel cannot be asked for single mappings
	snapshot procmaps.List
}

// NewHostMemory returns a finder that leaves out the files for which isDevice is true:
// device memory stays private to its GPU even when the CPU has it mapped.
func NewHostMemory(isDevice func(inode uint64) bool) (*HostMemory, error) {
	maps, err := os.Open(procmaps.Path)
	if err != nil {
		return nil, err
	}
	return &HostMemory{isDevice: isDevice, maps: maps}, nil
}

func (h *HostMemory) lookup(addr compute.Address) (compute.Mapping, bool) {
	a, ok := h.find(uint64(addr))
	if !ok || !a.Readable || a.Shared && h.isDevice(a.Inode) {
		return compute.Mapping{}, false
	}
	return compute.Mapping{
		Start: compute.Address(a.Start), End: compute.Address(a.End), Host: uintptr(a.Start), Writable: a.Writable,
	}, true
}

func (h *HostMemory) forget() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.snapshot = nil
}

func (h *HostMemory) find(addr uint64) (procmaps.Mapping, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.maps != nil {
		a, err := queryMapping(h.maps, addr)
		if err == nil || errors.Is(err, unix.ENOENT) {
			return a, err == nil
		}
		_ = h.maps.Close()
		h.maps = nil
	}
	if a, ok := h.snapshot.Find(addr); ok && a.Readable {
		return a, true
	}
	h.snapshot = procmaps.Read()
	return h.snapshot.Find(addr)
}

// queryMapping uses PROCMAP_QUERY, which Linux has from 6.11 and which is far faster than reading the file.
func queryMapping(maps *os.File, addr uint64) (procmaps.Mapping, error) {
	const (
		request                    = 0xc0686611
		readable, writable, shared = 1, 2, 8
	)
	query := struct {
		size, flags, addr    uint64
		start, end, vmaFlags uint64
		_                    [2]uint64
		inode                uint64
		_                    [4]uint64
	}{addr: addr}
	query.size = uint64(unsafe.Sizeof(query))
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, maps.Fd(), request, uintptr(unsafe.Pointer(&query))); errno != 0 {
		return procmaps.Mapping{}, errno
	}
	return procmaps.Mapping{
		Start: query.start, End: query.end, Inode: query.inode,
		Readable: query.vmaFlags&readable != 0, Writable: query.vmaFlags&writable != 0, Shared: query.vmaFlags&shared != 0,
	}, nil
}
