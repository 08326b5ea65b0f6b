package bench

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

type kernel struct {
	name          string
	n, dimensions int
	target        float64
}

var kernels = []kernel{
	{"saxpy", 1 << 20, 1, 12}, {"stencil", 1024, 2, 12}, {"multiply", 256, 2, 5}, {"reduce", 1 << 20, 1, 20}, {"divergent", 1 << 16, 1, 15},
}

func speedSource(b *testing.B, name string) string {
	return filepath.Join(harness.Root(b), "mock", "compute", "testdata", name)
}

func onOneCore(program harness.Program, command ...string) harness.Program {
	return program.Through(append([]string{"taskset", "-c", "0"}, command...)...)
}

func mockKernels(b *testing.B) harness.Program {
	return harness.Default().Build(b, "kernels.hip", "-O3")
}

func cpuLoops(b *testing.B) harness.Program {
	return harness.Default().Build(b, speedSource(b, "speed_twins.cpp"),
		"-O2", "-fno-tree-vectorize", "-include", harness.Testdata(b, "types.h")).Bare()
}

func BenchmarkKernels(b *testing.B) {
	mock, loops := mockKernels(b), cpuLoops(b)
	for _, k := range kernels {
		run := func(program harness.Program) measurement { return printed(b, program, k.name, k.n, k.dimensions) }
		times := interleaved(run(onOneCore(mock)), run(onOneCore(loops)), run(onOneCore(mock.Options("mock_checks=0"))),
			run(mock.Through("taskset", "-c", "0,1")))
		show(k.name+": mock on one core / gcc -O2", times[0]/times[1], "x", "at most", k.target)
		show(k.name+": exact checks / mock_checks=0", times[0]/times[2], "x", "at most", 1.1)
		show(k.name+": one core / two", times[0]/times[3], "x", "at least", 1.7)
	}
}

// openCLSource ports the HIP kernels.
func openCLSource(b *testing.B) string {
	source, err := os.ReadFile(speedSource(b, "speed.hip"))
	require.NoError(b, err)
	return strings.NewReplacer(
		"KERNEL", "__kernel void", "SHARED", "__local", "BARRIER()", "barrier(CLK_LOCAL_MEM_FENCE)",
		"ID(x)", "get_global_id(0)", "ID(y)", "get_global_id(1)", "ITEM(x)", "get_local_id(0)",
		"GROUP(x)", "get_group_id(0)", "SIZE(x)", "get_local_size(0)", "half", "stride",
		"f32 *,", "__global float *unused,", "f32 *", "__global float *", "f32", "float", "i32", "int", "u32", "uint",
	).Replace(string(source))
}

// BenchmarkOtherTools runs each of those tools once, as they take minutes.
func BenchmarkOtherTools(b *testing.B) {
	mock, valgrind := onOneCore(mockKernels(b)), onOneCore(cpuLoops(b), harness.Tool(b, "valgrind"), "-q")
	oclgrind := onOneCore(harness.Default().BuildFixture(b, harness.Fixture{
		Sources: []string{"opencl.cpp"}, LinkFlags: []string{"-lOpenCL"},
	}).Bare(), harness.Tool(b, "oclgrind"))
	for _, k := range kernels {
		ours := interleaved(printed(b, mock, k.name, k.n, k.dimensions))[0]
		show(k.name+": valgrind memcheck / mock", printed(b, valgrind, k.name, k.n)()/ours, "x", "at least", 1)
		show(k.name+": Oclgrind / mock", printed(b, oclgrind, k.name, k.n, k.dimensions, openCLSource(b))()/ours, "x", "at least", 200)
	}
}
