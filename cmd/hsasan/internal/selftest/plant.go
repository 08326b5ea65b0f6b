package selftest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/internal/gpucode"
)

// finished is the last line from a process whose cases all ran.
const finished = "finished"

// failure is a panic that ends Plant with an error, so that cases need not check each call.
type failure struct{ error }

// hip is the machine's HIP, called as a program that is linked to it would: through hsasan, if that is preloaded.
type hip struct {
	module, stream uintptr
}

// Plant runs cases in this process, after printing a line that describes the device. It returns only with an error:
// otherwise it ends the process through libc, whose exit handlers make hsasan's last checks.
func Plant(cases []Case, bug bool, out io.Writer) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	runtime.LockOSThread()
	if err := loadHIP(); err != nil {
		return err
	}
	h := &hip{}
	h.call("hipInit", 0)
	arch := h.loadKernels()
	h.stream = h.result("hipStreamCreate")
	fmt.Fprintln(out, h.describe(arch))
	for _, c := range cases {
		c.run(h, map[bool]int{true: 1}[bug])
		h.finish()
	}
	fmt.Fprintln(out, finished)
	h.find("exit").Call(0)
	return errors.New("exit returned")
}

func loadHIP() error {
	directories := []string{"", "/opt/rocm/lib"}
	if root := os.Getenv("ROCM_PATH"); root != "" {
		directories = []string{filepath.Join(root, "lib"), ""}
	}
	for _, directory := range directories {
		for _, version := range []string{".7", ".6", ".5", ""} {
			if _, err := purego.Dlopen(filepath.Join(directory, "libamdhip64.so"+version), purego.RTLD_NOW|purego.RTLD_GLOBAL); err == nil {
				return nil
			}
		}
	}
	return errors.New("cannot load HIP (libamdhip64.so); install ROCm, or name it with ROCM_PATH or LD_LIBRARY_PATH")
}

// loadKernels returns the architecture of HIP's first device, which need not be HSA's first.
func (h *hip) loadKernels() string {
	var tried []string
	for _, agent := range hsabind.Bind(purego.RTLD_DEFAULT, nil).Agents() {
		if !agent.GPU {
			continue
		}
		tried = append(tried, agent.Name)
		if object := gpucode.Selftest(agent.Name); object != nil {
			image := h.hostMemory(len(object)) // HIP may read it later
			copy(hsabind.SliceAt[byte](hsabind.Address(image), len(object)), object)
			if h.try("hipModuleLoadData", uintptr(unsafe.Pointer(&h.module)), image) == 0 {
				return agent.Name
			}
		}
	}
	panic(failure{fmt.Errorf("selftest has no kernels that load on this GPU: %v", tried)})
}

func (h *hip) describe(arch string) string {
	var name [256]byte
	var version int32
	h.call("hipDeviceGetName", uintptr(unsafe.Pointer(&name)), uintptr(len(name)), 0)
	h.call("hipRuntimeGetVersion", uintptr(unsafe.Pointer(&version)))
	if text := unix.ByteSliceToString(name[:]); text != "" && !strings.Contains(text, arch) {
		arch = text + ", " + arch
	}
	return fmt.Sprintf("%s, HIP %d.%d", arch, version/10_000_000, version/100_000%100)
}

func (*hip) find(name string) hsabind.Func {
	f, err := purego.Dlsym(purego.RTLD_DEFAULT, name)
	if err != nil {
		panic(failure{err})
	}
	return hsabind.Func(f)
}

//go:uintptrescapes
func (h *hip) try(name string, arguments ...uintptr) uint32 {
	return uint32(h.find(name).Apply(arguments))
}

//go:uintptrescapes
func (h *hip) call(name string, arguments ...uintptr) {
	if status := h.try(name, arguments...); status != 0 {
		panic(failure{fmt.Errorf("%s failed with error %d", name, status)})
	}
}

// result calls a function that answers through its first argument.
func (h *hip) result(name string, arguments ...uintptr) uintptr {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	answer := new(uintptr)
	pinner.Pin(answer)
	h.call(name, append([]uintptr{uintptr(unsafe.Pointer(answer))}, arguments...)...)
	return *answer
}

func (h *hip) malloc(bytes int) uintptr { return h.result("hipMalloc", uintptr(bytes)) }

// holding returns a device buffer that holds a pointer.
func (h *hip) holding(pointer uintptr) uintptr {
	const toDevice = 1
	buffer := h.malloc(8)
	h.call("hipMemcpy", buffer, uintptr(unsafe.Pointer(&pointer)), 8, toDevice)
	return buffer
}

// hostPage is far from any other mapping, so that no buffer is blamed for its use.
func (h *hip) hostPage() uintptr { return h.hostMemory(2<<20) + 1<<20 }

func (*hip) hostMemory(bytes int) uintptr {
	memory, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		panic(failure{err})
	}
	return uintptr(unsafe.Pointer(&memory[0]))
}

// launch runs one workgroup of a kernel of selftest.hip.
func (h *hip) launch(kernel string, items, p uintptr, i int, out uintptr) {
	const bufferPointer, bufferSize, end = 1, 2, 3 // HIP_LAUNCH_PARAM_*
	type parameters struct {
		arguments [3]uintptr
		size      uintptr
		extra     [5]uintptr
		name      [32]byte
	}
	given := hsabind.At[parameters](hsabind.Address(h.hostMemory(hsabind.PageSize)))
	given.arguments, given.size = [3]uintptr{p, uintptr(i), out}, unsafe.Sizeof(given.arguments)
	given.extra = [5]uintptr{bufferPointer, addressOf(&given.arguments), bufferSize, addressOf(&given.size), end}
	copy(given.name[:], kernel)
	function := h.result("hipModuleGetFunction", h.module, addressOf(&given.name))
	h.call("hipModuleLaunchKernel", function, 1, 1, 1, items, 1, 1, 0, h.stream, 0, addressOf(&given.extra))
}

func addressOf[T any](value *T) uintptr { return uintptr(hsabind.AddressOf(value)) }

func (h *hip) write(p uintptr, i int) { h.launch("write_at", 1, p, i, 0) }
func (h *hip) read(p uintptr, i int)  { h.launch("read_at", 1, p, i, h.malloc(size)) }
func (h *hip) finish()                { h.call("hipDeviceSynchronize") }
