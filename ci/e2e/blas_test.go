package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hsasan/hsasan/ci/harness"
)

func blasProgram(t *testing.T) harness.Program {
	t.Helper()
	harness.MockOnly(t)
	rt := harness.ROCm72()
	rt.File(t, "/usr/include/rocsolver/rocsolver.h")
	return rt.BuildFixture(t, harness.Fixture{
		Sources:   []string{"blas.cpp"},
		Flags:     []string{"-D__HIP_PLATFORM_AMD__"},
		LinkFlags: []string{"-lrocsolver", "-lrocblas", "-lamdhip64"},
	})
}

// These need no suppression: what their kernels do out of range, hardware defines.
func TestBLASIsRightAndClean(t *testing.T) {
	t.Parallel()
	program := blasProgram(t)
	for arch, routines := range map[string][]string{
		"gfx906": {"sgemm", "spotrf"},
		"gfx90a": {"sgemm", "dgemm", "hgemm", "dsyrk", "spotrf"},
		"gfx942": {"sgemm", "dgemm"},
	} {
		for _, routine := range routines {
			t.Run(arch+"-"+routine, func(t *testing.T) {
				t.Parallel()
				program.Options("mock_arch="+arch, "default_suppressions=0").Run(t, routine).Clean().Prints("right")
			})
		}
	}
}

func TestBLASKernelReportsCallersShortMatrix(t *testing.T) {
	t.Parallel()
	program := blasProgram(t).Options("mock_arch=gfx90a")
	for _, short := range []struct{ routine, matrix, access string }{
		{"sgemm", "a", "READ"}, {"dgemm", "b", "READ"}, {"sgemm", "c", "WRITE"},
	} {
		t.Run(short.routine+"-"+short.matrix, func(t *testing.T) {
			t.Parallel()
			program.Run(t, short.routine, short.matrix).Report("heap-buffer-overflow").
				Says(short.access+" of size", "in kernel Cijk_").Launched("gemm").Allocated("matrix")
		})
	}
}

// rocSOLVER reads one element past the caller's E, and drops it.
func TestBLASBuiltinSuppressionLeavesCallersBug(t *testing.T) {
	t.Parallel()
	program := blasProgram(t).Options("mock_arch=gfx90a")
	program.Run(t, "sbdsqr").Clean().Prints("right")
	program.Options("default_suppressions=0").Run(t, "sbdsqr").Report("heap-buffer-overflow").
		Says("bdsqr_lower2upper", "0 bytes after 44-byte region")
	program.Run(t, "sbdsqr", "e").Report("heap-buffer-overflow").Says("0 bytes after 40-byte region").Allocated("matrix")
	// Also inside the kernel that is named.
	assert.Regexp(t, `SUMMARY: .* in void rocsolver::\w+::bdsqr_lower2upper<`,
		program.Options("halt_on_error=0").Run(t, "sbdsqr", "e").Exits(1).Stderr)
}
