package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/interposer/options"
)

// setup describes a machine by how it differs from a healthy one with no GPU.
type setup struct {
	gpus        []int // gfx_target_version of each
	access      map[string]error
	sysctl      map[string]string
	limits      map[int]uint64
	environment map[string]string
	options     string
	noRuntime   bool
	noLibrary   bool
}

const mi200, mi300, radeon = 90010, 90402, 110000

func (s setup) machine() Machine {
	const nodes = "sys/class/kfd/kfd/topology/nodes/"
	files := fstest.MapFS{nodes + "0/properties": {Data: []byte("cpu_cores_count 8\nsimd_count 0\n")}}
	for i, version := range s.gpus {
		files[fmt.Sprint(nodes, i+1, "/properties")] = &fstest.MapFile{Data: fmt.Appendf(nil,
			"simd_count 416\ngfx_target_version %d\ndrm_render_minor %d\ncapability %d\n", version, 128+i, capabilitySharedVM)}
	}
	for name, value := range s.sysctl {
		files["proc/sys/vm/"+name] = &fstest.MapFile{Data: []byte(value + "\n")}
	}
	machine := Machine{
		Files:  files,
		Access: func(path string) error { return s.access[path] },
		Getenv: func(name string) string { return s.environment[name] },
		FindLibrary: func(name string) string {
			if s.noRuntime {
				return ""
			}
			return "/nowhere/" + name
		},
		Limit: func(resource int) uint64 {
			if limit, ok := s.limits[resource]; ok {
				return limit
			}
			return unix.RLIM_INFINITY
		},
	}
	if s.noLibrary {
		machine.LibraryError = errors.New("libhsasan.so is not in /nowhere")
	}
	return machine
}

// expect checks the most serious level found, and texts of the output.
func (s setup) expect(t *testing.T, program string, worst Level, texts ...string) {
	t.Helper()
	o := options.Default()
	require.NoError(t, o.Parse(s.options))
	diagnosis, err := Examine(s.machine(), o, program)
	require.NoError(t, err)
	var output strings.Builder
	require.NoError(t, diagnosis.Write(&output))

	found := OK
	for _, finding := range diagnosis.Findings {
		if finding.Level == Warning || finding.Level == Error {
			assert.NotEmpty(t, finding.Advice, finding.Text)
			if found != Error {
				found = finding.Level
			}
		}
	}
	assert.Equal(t, worst, found, output.String())
	for _, text := range texts {
		assert.Contains(t, output.String(), text)
	}
}

func TestDevice(t *testing.T) {
	denied := map[string]error{"/dev/kfd": unix.EACCES}
	setup{}.expect(t, "", OK, "run on the mock GPU", "Ready.")
	setup{options: "device=real"}.expect(t, "", Error, "no AMD GPU", "Not ready: 1 error.")
	setup{gpus: []int{mi200, radeon}}.expect(t, "", OK, "GPU 0 is gfx90a", "GPU 1 is gfx1100", "XNACK: GPU 1 or its driver lacks it")
	setup{gpus: []int{mi200}, access: denied}.expect(t, "", Warning, "open /dev/kfd: permission denied", "usermod -aG render")
	setup{gpus: []int{mi200}, access: denied, options: "device=real"}.expect(t, "", Error, "usermod")
	setup{gpus: []int{mi200}, access: denied, options: "device=mock"}.expect(t, "", OK)
	setup{gpus: []int{mi200}, access: map[string]error{"/dev/kfd": unix.ENOENT}}.expect(t, "", Warning, "--device=/dev/kfd")
	setup{gpus: []int{mi200, mi300}, access: map[string]error{"/dev/dri/renderD128": unix.EPERM}}.
		expect(t, "", OK, "GPU 0 is gfx942", "XNACK: available")
}

func TestHost(t *testing.T) {
	setup{noRuntime: true}.expect(t, "", Error, "apt install libhsa-runtime64-1", "apt install libunwind8")
	setup{noLibrary: true}.expect(t, "", Error, "libhsasan.so is not in")
	setup{limits: map[int]uint64{unix.RLIMIT_AS: 8 << 30}}.expect(t, "", Warning, "ulimit -v is 8192 MiB", "ulimit -v unlimited")
	setup{limits: map[int]uint64{unix.RLIMIT_AS: 1 << 30}}.expect(t, "", Error, "too little")
	setup{limits: map[int]uint64{unix.RLIMIT_AS: 3 << 30}}.expect(t, "", Warning, "may abort", "or at least")
	setup{limits: map[int]uint64{unix.RLIMIT_DATA: 8 << 30}}.expect(t, "", Warning, "ulimit -d unlimited")
	setup{sysctl: map[string]string{"overcommit_memory": "2"}}.expect(t, "", Warning, "vm.overcommit_memory=0")
	setup{sysctl: map[string]string{"max_map_count": "1000"}}.expect(t, "", Warning, "only 1000")
	setup{sysctl: map[string]string{"max_map_count": "65530", "overcommit_memory": "0"}}.expect(t, "", OK, "65530")
}

func kernel(t *testing.T, target string, flags ...string) string {
	t.Helper()
	return harness.Debian().Compile(t, harness.Fixture{
		Sources: []string{"kernel.c"}, Compiler: "clang-19",
		Flags: append([]string{"--target=amdgcn-amd-amdhsa", "-mcpu=" + target, "-nogpulib"}, flags...),
	})
}

func TestCodeForTheGPU(t *testing.T) {
	xnack := func(value string) map[string]string { return map[string]string{"HSA_XNACK": value} }
	gfx906 := kernel(t, "gfx906", "-g0")
	setup{}.expect(t, gfx906, OK, "gfx906: 1 code object, 1 kernel, no debug information, not instrumented", "compile with -g")
	setup{options: "mock_arch=gfx90a"}.expect(t, gfx906, Warning, "no code for the mock GPU (gfx90a", "only gfx906", "--mock-arch=gfx906")
	setup{gpus: []int{mi200}}.expect(t, gfx906, Warning, "no code for this GPU (gfx90a", "--offload-arch=gfx90a")
	setup{gpus: []int{mi200}, environment: map[string]string{"HSA_OVERRIDE_GFX_VERSION": "9.0.6"}}.expect(t, gfx906, OK)

	setup{}.expect(t, kernel(t, "gfx1010"), Warning, "only gfx1010", "the mock can be gfx9")
	setup{}.expect(t, kernel(t, "gfx1100"), OK, "code for the mock GPU (gfx1100)")
	setup{gpus: []int{radeon}}.expect(t, kernel(t, "gfx1100"), OK)

	setup{gpus: []int{mi200}}.expect(t, kernel(t, "gfx90a:xnack+"), OK)
	setup{environment: xnack("0")}.expect(t, kernel(t, "gfx90a:xnack+"), Warning, "run with HSA_XNACK=1")
	setup{environment: xnack("1")}.expect(t, kernel(t, "gfx90a:xnack-"), Warning, "run with HSA_XNACK=0")
}

func TestInstructionsThatTheMockLacks(t *testing.T) {
	image := kernel(t, "gfx90a", "-DIMAGE")
	setup{}.expect(t, kernel(t, "gfx90a"), OK, "the mock has every instruction")
	setup{}.expect(t, image, Warning, "the mock lacks", "image_get_resinfo", "in multiply")
	setup{gpus: []int{mi200}}.expect(t, image, OK)
}

// linked is a program with one library for each set of flags.
func linked(t *testing.T, libraryFlags ...string) string {
	t.Helper()
	program := harness.Fixture{Sources: []string{"host.c"}}
	for i, flags := range libraryFlags {
		program.Libraries = append(program.Libraries, harness.Default().BuildFixture(t, harness.Fixture{
			Sources: program.Sources, Shared: true, Flags: append(strings.Fields(flags), fmt.Sprint("-DCOPY=", i)),
		}))
	}
	return harness.Default().BuildFixture(t, program).Path
}

func TestRegistrationSymbolsDefinedTwice(t *testing.T) {
	for _, symbol := range []string{"__cudaRegisterFunction", "__hip_fatbin"} {
		define := "-DSYMBOL=" + symbol
		setup{}.expect(t, linked(t, define, define), Warning, "several objects: "+symbol, "libhost.so")
		setup{}.expect(t, linked(t, define), OK, "no GPU code")
		setup{}.expect(t, linked(t, define, define+" -fvisibility=hidden"), OK)
		setup{}.expect(t, linked(t, define, define+" -fvisibility=protected"), OK)
	}
}

func TestTwoCopiesOfARuntime(t *testing.T) {
	const define = "-DSYMBOL=hsa_init"
	setup{}.expect(t, linked(t, define, define), Warning, "2 copies of the HSA runtime")
	setup{}.expect(t, linked(t, define), OK)
}

func TestMissingLibrary(t *testing.T) {
	setup{}.expect(t, linked(t, "-Wl,-soname,libgone\x1b.so"), Error, "libgone\ufffd.so, which", "LD_LIBRARY_PATH")
}

func TestUnreadablePrograms(t *testing.T) {
	write := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "program")
		require.NoError(t, os.WriteFile(path, content, 0o755))
		return path
	}
	examine := func(path string) error {
		_, err := Examine(setup{}.machine(), options.Default(), path)
		return err
	}
	assert.ErrorIs(t, examine("/nowhere/program"), fs.ErrNotExist)
	assert.ErrorContains(t, examine(t.TempDir()), "not a regular file")
	assert.ErrorContains(t, examine(write([]byte("#!/bin/sh\n"))), "for a script")
	assert.ErrorContains(t, examine(write(nil)), "not an ELF file")

	for _, path := range []string{linked(t), kernel(t, "gfx90a")} {
		whole, err := os.ReadFile(path)
		require.NoError(t, err)
		setup{}.expect(t, write(slices.Clip(whole[:len(whole)/2])), Error, "cut short")
	}
}
