package e2e

import (
	"debug/elf"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

// privateSMILock keeps the releases of ROCm SMI that know it from sharing one lock in /dev/shm.
const privateSMILock = "RSMI_MUTEX_THREAD_ONLY=1"

// libdrmFunctions lists the amdgpu_* functions that a library defines, or else those that it imports.
func libdrmFunctions(t *testing.T, path string, defined bool) (names []string) {
	t.Helper()
	library, err := elf.Open(path)
	require.NoError(t, err)
	defer library.Close()
	symbols, err := library.DynamicSymbols()
	require.NoError(t, err)
	for _, symbol := range symbols {
		if strings.HasPrefix(symbol.Name, "amdgpu_") && defined == (symbol.Section != elf.SHN_UNDEF) {
			names = append(names, symbol.Name)
		}
	}
	return names
}

// The real libdrm would take our handles for pointers.
func TestMockDefinesEveryLibdrmFunctionOfROCr(t *testing.T) {
	t.Parallel()
	ours := libdrmFunctions(t, harness.Library(t), true)
	fromROCm6(t, func(t *testing.T, rt harness.Runtime) {
		imported := libdrmFunctions(t, rt.File(t, rt.HSALibrary()), false)
		require.NotEmpty(t, imported)
		assert.Subset(t, ours, imported)
	})
}

func TestMockIsVisibleToROCmSMI(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	for _, rt := range []harness.Runtime{harness.Debian(), harness.ROCm64(), harness.ROCm72()} {
		t.Run(rt.Name, func(t *testing.T) {
			smi := rt.Installed(t, "rocm-smi").Env(privateSMILock).Options("mock_gpus=2", "mock_arch=gfx908", "mock_memory_mb=100")
			smi.Run(t).Exits(0).Prints("1000Mhz", "auto")
			smi.Run(t, "--showbus", "--showid", "--showmeminfo", "vram").Exits(0).
				Prints("5A00:01:00.0", "5A00:02:00.0", "0x738c", "VRAM Total Memory (B): 104857600")
		})
	}
}

func TestMockIsVisibleToAMDSMI(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	smi := harness.ROCm72().Installed(t, "amd-smi").Env(privateSMILock).Options("mock_gpus=2", "mock_arch=gfx942", "mock_memory_mb=100")
	smi.Run(t, "list").Exits(0).Prints("GPU: 1\n", "BDF: 5a00:01:00.0", "BDF: 5a00:02:00.0")
	smi.Run(t, "static", "--asic", "--vram").Exits(0).Prints("TARGET_GRAPHICS_VERSION: gfx942", "NUM_COMPUTE_UNITS: 8", "SIZE: 100 MB")
}

func TestMockRunsRocblasBench(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	const path = "/usr/libexec/rocm/librocblas5-bench/rocblas-bench"
	rt := harness.ROCm72()
	rt.Require(t)
	rt.File(t, path)
	// Of the architectures, this has the least code to load. The last two figures are the errors.
	rt.Program(path).Env(privateSMILock).Options("mock_arch=gfx900").Run(t, "-f", "axpy", "-n", "1000", "-v", "1").Exits(0).NoReport().
		Prints("hsasan mock gfx900", "\n1000,1,1,1,", ",0,0\n")
}

func TestMockRunsRCCL(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	rt := harness.ROCm72()
	rt.Require(t)
	rt.File(t, "/usr/include/rccl/rccl.h")
	program := rt.BuildFixture(t, harness.Fixture{Sources: []string{"mock/collectives.cpp"}, LinkFlags: []string{"-lrccl"}}).
		Options("mock_gpus=2", "mock_arch=gfx90a").Env("NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1", "NCCL_RAS_ENABLE=0")
	for _, name := range []string{"one_process", "two_processes"} {
		runCases(t, program, name).Clean()
	}
}
