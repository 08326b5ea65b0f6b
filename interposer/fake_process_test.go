package interposer

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/shadow"
)

// process is a sanitizer over a fake runtime. Tests stand in for the C gate, the program and the GPU.
type process struct {
	*Sanitizer
	*fakeRuntime
	t      *testing.T
	logs   string
	kernel *code.Kernel
	object Address // its descriptor
}

// start loads a runtime with one kernel. The run goes on after a report. Tests of it cannot be parallel.
func start(t *testing.T, settings string, configure ...func(*Process)) *process {
	t.Helper()
	const size = 1 << 30
	reserve := func(size uintptr, protection int) Address {
		memory, err := unix.MmapPtr(-1, 0, nil, size, protection, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
		require.NoError(t, err)
		return Address(memory)
	}
	p := &process{fakeRuntime: &fakeRuntime{}, t: t, logs: t.TempDir()}
	arena := reserve(size, unix.PROT_NONE)
	p.next.Store(uintptr(arena))
	current.Store(p.fakeRuntime)

	environment := map[string]string{options.Variable: "halt_on_error=0:log_path=" + p.logs + "/log:" + settings}
	around := Process{
		Shared: &Shared{}, Shadow: shadow.Attach(shadow.Address(reserve(size/shadow.Granule, unix.PROT_READ|unix.PROT_WRITE) - arena/shadow.Granule)),
		Getenv: func(name string) string { return environment[name] }, FindHIP: func(string) hsabind.Func { return 0 },
		ModuleAt: func(uintptr) string { return "" },
		Doorbell: func() {}, Exit: func(status int) { t.Errorf("exit status %d\n%s", status, p.log()) },
	}
	o, err := options.FromEnvironment(around.Getenv)
	require.NoError(t, err)
	sink, err := report.Open(o, around.Getenv)
	require.NoError(t, err)
	for _, change := range configure {
		change(&around)
	}
	p.Sanitizer = New(around, o, sink)
	p.hsa.Bind = func(map[string]hsabind.Func) *hsabind.Runtime { return hsabind.Bind(0, fakeFunctions()) }
	p.from(0).call("OnLoad", uintptr(p.apiTable()))
	t.Cleanup(func() { p.from(0).call("OnUnload") })

	p.code, err = os.ReadFile(harness.Default().Compile(t, harness.Fixture{
		Sources: []string{"kernel.hip"}, Flags: []string{"--cuda-device-only", "--no-gpu-bundle-output"},
	}))
	require.NoError(t, err)
	p.codeBase = p.memory(64 << 10)
	p.from(0).call("hsa_executable_freeze", 1)
	p.object = p.codeBase + Address(p.core.Code.At(p.codeBase).Kernels[0].Descriptor)
	p.kernel = p.core.Code.KernelAt(p.object)
	return p
}

func exact(p *Process) { p.ExactKernels = true }

func (p *process) log() (text string) {
	files, _ := filepath.Glob(p.logs + "/log*")
	for _, file := range files {
		content, _ := os.ReadFile(file)
		text += string(content)
	}
	return text
}

// reported lists the headlines so far, without their addresses.
func (p *process) reported() (kinds []string) {
	for _, match := range regexp.MustCompile(`ERROR: \w+: (?:attempting )?(\S+) on .*?( \([a-zA-Z ]+\))?\n`).FindAllStringSubmatch(p.log(), -1) {
		kinds = append(kinds, match[1]+match[2])
	}
	return kinds
}

// caller is a place in the program, on some thread.
type caller struct {
	*process
	pc    uintptr
	outer *Call
}

func (p *process) from(pc uintptr) caller { return caller{process: p, pc: 0x1000 + pc} }

// reals holds, for each thread, what stands in for the real function of its innermost call.
var reals sync.Map

var callReal = sync.OnceValue(func() hsabind.Func {
	return cFunction(func(_ *fakeRuntime, a words) uintptr {
		stand, _ := reals.Load(unix.Gettid())
		return stand.(func(words) uintptr)(a)
	})
})

// callWith is the gate. The function is called if the fake runtime has none of that name; the calls that it makes are nested.
func (c caller) callWith(function func(nested caller, a words) uintptr, name string, args ...uintptr) uintptr {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pcs := []uintptr{c.pc, c.pc}
	frame := &Call{
		Hook: HookID(slices.IndexFunc(c.core.Table.Hooks, func(h call.Hook) bool { return h.Name == name })),
		Real: callReal(), Outer: c.outer, PCs: &pcs[0], Frames: uint32(len(pcs)),
	}
	copy(frame.Args[:], args)
	enclosing, _ := reals.Swap(unix.Gettid(), func(a words) uintptr { return function(caller{c.process, c.pc, frame}, a) })
	defer reals.Store(unix.Gettid(), enclosing)
	c.Handle(frame)
	return frame.Result
}

func (c caller) call(name string, args ...uintptr) uintptr {
	return c.callWith(func(caller, words) uintptr { return 0 }, name, args...)
}

// result is a call that stores a pointer through the argument at an index.
func (c caller) result(function func(caller, words) uintptr, name string, index int, args ...uintptr) Address {
	var pin runtime.Pinner
	result := new(Address)
	pin.Pin(result)
	defer pin.Unpin()
	assert.Zero(c.t, c.callWith(function, name, slices.Insert(args, index, uintptr(unsafe.Pointer(result)))...), name)
	return *result
}

func (c caller) allocate(pool, size uintptr) Address {
	return c.result(nil, "hsa_amd_memory_pool_allocate", 3, pool, size, 0)
}

func (c caller) free(a Address) { c.call("hsa_amd_memory_pool_free", uintptr(a)) }

func (c caller) copy(to, from Address, size uintptr) {
	c.call("hsa_memory_copy", uintptr(to), uintptr(from), size)
}

func (c caller) wait() { c.call("hipDeviceSynchronize") }

// hipMallocAsync takes a buffer from a pool, or else from HSA.
func (c caller) hipMallocAsync(pool chan Address, size uintptr) Address {
	return c.result(func(nested caller, a words) uintptr {
		select {
		case cached := <-pool:
			return store(a[0], cached)
		default:
			return store(a[0], nested.allocate(devicePool, 1024))
		}
	}, "hipMallocAsync", 0, size, 0)
}

// hipFreeAsync puts a buffer into a pool, and runs then before it returns.
func (c caller) hipFreeAsync(pool chan Address, a Address, then func()) {
	c.callWith(func(caller, words) uintptr { pool <- a; then(); return 0 }, "hipFreeAsync", uintptr(a), 0)
}

func (c caller) queue() Address { return c.result(nil, "hsa_queue_create", 7, gpu, 64, 0, 0, 0, 0, 0) }

// packet launches the kernel with a pointer.
func (p *process) packet(pointer Address) hsabind.Packet {
	kernarg := p.memory(mem.PageSize)
	store(uintptr(kernarg), pointer)
	return hsabind.Packet{Header: hsabind.PacketKernelDispatch, KernelObject: p.object, Kernarg: kernarg}
}

// submit returns the packets that reach the GPU.
func (c caller) submit(queue Address, packet hsabind.Packet) (written []hsabind.Packet) {
	slot := c.memory(mem.PageSize)
	store(uintptr(slot), packet)
	index := atomic.AddUint64(&hsabind.At[hsabind.Queue](queue).WriteIndex, 1) - 1
	c.callWith(func(_ caller, a words) uintptr {
		written = slices.Clone(hsabind.SliceAt[hsabind.Packet](Address(a[0]), int(a[1])))
		return 0
	}, "queue_packets", uintptr(slot), 1, uintptr(index), uintptr(queue), uintptr(callReal()))
	return written
}

// run is the GPU, whose kernel writes the byte at an offset from its pointer.
func (p *process) run(packets []hsabind.Packet, offset Address) {
	for i := range packets {
		packet := &packets[i]
		if packet.Header.Type() == hsabind.PacketBarrierAnd {
			for gate := (*hsabind.BarrierPacket)(unsafe.Pointer(packet)).Dependencies[0]; gate.Load() != 0; {
				runtime.Gosched()
			}
		} else {
			p.write(packet, *hsabind.At[Address](packet.Kernarg)+offset)
		}
		addToSignal(packet.Completion, -1)
	}
}

func (p *process) write(packet *hsabind.Packet, a Address) {
	if p.ExactKernels {
		slot := p.memory(mem.PageSize)
		store(uintptr(slot), *packet)
		checker := p.CheckKernel(0, slot)
		if _, _, ok := checker.Extent(a); !ok {
			checker.Violated(Violation{Site: Site{PC: p.codeBase}, Address: a, Size: 1, Write: true})
		}
	}
	*p.byteAt(a) = 1
}

// launch runs the kernel to its end.
func (c caller) launch(queue, pointer, offset Address) {
	c.run(c.submit(queue, c.packet(pointer)), offset)
}
