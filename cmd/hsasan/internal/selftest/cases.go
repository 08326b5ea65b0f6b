// Package selftest plants bugs in kernels, and tabulates which of them hsasan catches on a device.
package selftest

import (
	"fmt"
	"slices"

	"github.com/hsasan/hsasan/interposer/options"
)

// Case is a bug and its correct twin.
type Case struct {
	Name string
	Text string // completes "A kernel that"
	Kind string // of its exact report

	// What the manual says that a real GPU shows, by default and with guard=end. The mock and precheck give the line.
	plain, guarded Outcome
	flag           string // turns on the detector that it needs
	// run plants the bug if it is given 1, and not if it is given 0.
	run func(h *hip, bug int)
}

const (
	overflow  = "heap-buffer-overflow"
	afterFree = "heap-use-after-free"
	wild      = "wild-access"

	count = 100 // of the ints in most buffers
	size  = 4 * count
)

// Cases lists them in the order of the table.
func Cases() []Case { return slices.Concat(besideBuffers(), afterFrees(), elsewhere()) }

func besideBuffers() []Case {
	return []Case{
		{"write_over", "writes just past a buffer", overflow, Canary, Fault, "", func(h *hip, bug int) {
			h.write(h.malloc(size), count-1+bug)
		}},
		{"read_over", "reads just past a buffer", overflow, Missed, Fault, "", func(h *hip, bug int) {
			h.read(h.malloc(size), count-1+bug)
		}},
		{"read_partly", "reads an `int` whose last byte is past a buffer", overflow, Missed, Missed, "", func(h *hip, bug int) {
			h.read(h.malloc(100-bug), 24)
		}},
		{"write_far", "writes 4000 bytes past a buffer", overflow, Fault, Fault, "", func(h *hip, bug int) {
			h.write(h.malloc(size), (count+1000)*bug)
		}},
		{"write_jump", "writes 4 MiB past a buffer", overflow, Fault, Fault, "", func(h *hip, bug int) {
			h.write(h.malloc(size), bug<<20)
		}},
		{"write_under", "writes just before a buffer", overflow, Fault, Canary, "", func(h *hip, bug int) {
			h.write(h.malloc(size), -bug)
		}},
		{"read_under", "reads just before a buffer", overflow, Fault, Missed, "", func(h *hip, bug int) {
			h.read(h.malloc(size), -bug)
		}},
		{"indirect_over", "writes past a buffer through a pointer that it loaded", overflow, Canary, Fault, "", func(h *hip, bug int) {
			p := h.malloc(size)
			h.launch("write_through", 1, h.holding(p), count-1+bug, 0)
			h.call("hipFree", p)
		}},
		{"managed_over", "writes past managed memory", overflow, Canary, Canary, "", func(h *hip, bug int) {
			const attachGlobal = 1
			h.write(h.result("hipMallocManaged", size, attachGlobal), count-1+bug)
		}},
		{"registered_over", "writes past memory that `hipHostRegister` pinned", overflow, Missed, Missed, "", func(h *hip, bug int) {
			host := h.hostPage()
			h.call("hipHostRegister", host, size, 0)
			h.write(h.result("hipHostGetDevicePointer", host, 0), count-1+bug)
			h.finish()
			h.call("hipHostUnregister", host)
		}},
	}
}

func afterFrees() []Case {
	freed := func(h *hip, bug int) uintptr {
		p := h.malloc(size)
		if bug == 1 {
			h.call("hipFree", p)
		}
		return p
	}
	freedOnStream := func(h *hip, bug int) uintptr {
		p := h.result("hipMallocAsync", size, h.stream)
		if h.write(p, 0); bug == 1 {
			h.call("hipFreeAsync", p, h.stream)
		}
		return p
	}
	return []Case{
		{"read_freed", "reads a freed buffer", afterFree, Fault, Fault, "", func(h *hip, bug int) {
			h.read(freed(h, bug), 5)
		}},
		{"write_reallocated", "writes a freed buffer after its size was allocated again", afterFree, Fault, Fault, "", func(h *hip, bug int) {
			p := freed(h, bug)
			for range 8 {
				h.malloc(size)
			}
			h.write(p, 0)
		}},
		{"write_async_freed", "writes a buffer after `hipFreeAsync`", afterFree, Canary, Canary, "", func(h *hip, bug int) {
			h.write(freedOnStream(h, bug), 0)
		}},
		{"read_async_freed", "reads a buffer after `hipFreeAsync`", afterFree, Missed, Missed, "", func(h *hip, bug int) {
			h.read(freedOnStream(h, bug), 0)
		}},
	}
}

func elsewhere() []Case {
	through := func(pointer func(*hip) uintptr) func(*hip, int) {
		return func(h *hip, bug int) { h.write([]uintptr{h.malloc(size), pointer(h)}[bug], 0) }
	}
	fixed := func(address uintptr) func(*hip, int) { return through(func(*hip) uintptr { return address }) }
	return []Case{
		{"pool_over", "writes past a piece of a pool that uses `hsasan.h`", overflow, Missed, Missed, "", func(h *hip, bug int) {
			pool := h.malloc(4096)
			h.find("__hsasan_pool_create").Call(pool, 4096)
			h.find("__hsasan_pool_alloc").Call(pool+512, size)
			h.write(pool+512, count-1+bug)
		}},
		{"wild", "writes through a wild pointer", wild, Fault, Fault, "", fixed(0x123456000)},
		{"garbage", "writes through a pointer that is no address at all", wild, Fault, Fault, "", fixed(0xdeadbeefdeadbee0)},
		{"host_pointer", "writes ordinary host memory, without XNACK", wild, Fault, Fault, "", through((*hip).hostPage)},
		{"global_over", "writes past the last device global", "global-buffer-overflow", Missed, Missed, "", func(h *hip, bug int) {
			h.launch("write_table", 1, 0, 9+bug, 0)
		}},
		{"lds_over", "writes past the workgroup's LDS", "lds-buffer-overflow", Missed, Missed, "", func(h *hip, bug int) {
			h.launch("use_lds", 64, 0, bug, h.malloc(size))
		}},
		{"scratch_over", "writes past the work-item's scratch", "scratch-overflow", Missed, Missed, "", func(h *hip, bug int) {
			h.launch("use_scratch", 1, 0, 63+17*bug, h.malloc(size))
		}},
		{"race", "lacks a barrier, with `detect_races`", "data-race", Missed, Missed, "--detect-races", func(h *hip, bug int) {
			h.launch("reverse", 128, 0, 1-bug, h.malloc(4*128))
		}},
		{"unwritten", "branches on unwritten memory, with `detect_uninitialized`", "use-of-uninitialized-value", Missed, Missed,
			"--detect-uninitialized", func(h *hip, bug int) {
				p := h.malloc(size)
				h.call("hipMemsetAsync", p, 0, size-4, h.stream)
				h.launch("branch_on", 1, p, count-2+bug, h.malloc(size))
			}},
	}
}

// Named returns the cases with some names, or all if there is none.
func Named(names []string) ([]Case, error) {
	all := Cases()
	if len(names) == 0 {
		return all, nil
	}
	var chosen []Case
	for _, name := range names {
		i := slices.IndexFunc(all, func(c Case) bool { return c.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown case %q; the nearest is %s", name, options.Nearest(name, Names(all)))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// Names lists those of some cases.
func Names(cases []Case) (names []string) {
	for _, c := range cases {
		names = append(names, c.Name)
	}
	return names
}
