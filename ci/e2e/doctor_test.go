package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hsasan/hsasan/ci/harness"
)

func doctorFixture() harness.Fixture {
	return harness.Fixture{
		Sources: []string{"doctor.hip"}, Compiler: harness.Clang19,
		Archs: []string{"gfx906", "gfx942"}, Flags: []string{"--offload-compress"},
	}
}

func TestDoctorOnThisMachine(t *testing.T) {
	t.Parallel()
	harness.Hsasan(t, "doctor").Clean().Prints("device:", "HSA runtime: ROCr 1.", "XNACK:", "address space:", harness.Library(t), "Ready")
	harness.Hsasan(t, "doctor", "--help").Clean().Prints("Usage: hsasan doctor")
	harness.Hsasan(t, "doctor", "./nothing").Exits(2).Says("./nothing", "no such file")
	harness.Hsasan(t, "doctor", "true", "argument").Exits(2).Says("one program")
	harness.Hsasan(t, "doctor", "--devise=mock").Exits(2).Says("--device")
}

func TestDoctorReadsAProgramWithoutRunningIt(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program, directory := rt.BuildFixture(t, doctorFixture()).Path, t.TempDir()
		doctor := rt.Program(harness.CLI(t)).Bare().Dir(directory).Options("device=mock")

		doctor.Run(t, "doctor", program, "--mock-arch", "gfx906").Clean().Prints(
			"gfx906: 1 code object, 1 kernel, debug information, not instrumented, compressed", "gfx942: ",
			"libhsa-runtime64.so.1", "the mock has every instruction", "Ready.")
		doctor.Run(t, "doctor", "--mock-arch=gfx90a", "--", program).Clean().Prints("no code for the mock GPU", "only gfx906, gfx942")
		assert.NoFileExists(t, filepath.Join(directory, "ran"))

		gfx942 := doctor.Run(t, "doctor", "--mock-arch=gfx942", program).Clean().Stdout
		assert.Equal(t, strings.Contains(gfx942, "HIP 5."), strings.Contains(gfx942, "does not know gfx942"), gfx942)
	})
}

func TestDoctorFindsTwoHIPRuntimes(t *testing.T) {
	t.Parallel()
	library := doctorFixture()
	library.Shared = true
	program := doctorFixture()
	program.Libraries = []harness.Program{harness.ROCm6().BuildFixture(t, library)}
	program.LinkFlags = []string{"-Wl,--allow-shlib-undefined"}
	harness.Hsasan(t, "doctor", harness.Debian().BuildFixture(t, program).Path).Clean().
		Prints("2 copies of the HIP runtime", "libamdhip64.so.6", "several objects: __hipRegisterFatBinary")
}
