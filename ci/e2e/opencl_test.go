package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestOpenCL(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	rt := harness.ROCm64()
	rt.File(t, "/usr/lib/python3/dist-packages/pyopencl")
	program := pythonScript(t, rt.Installed(t, "python3").Env("XDG_CACHE_HOME="+t.TempDir()), "opencl_script.py")
	const cases = "buffer,sub_buffer,host_pointer,shared_memory,queues,parent_through_child,stale_argument,double_release,long_read,large_group,long_shared_copy,leak"
	program.run(t, "detect_leaks=1:thorough=1", cases).Clean().Prints("finished")

	run := program.run(t, "detect_leaks=1:detect_api_errors=1:halt_on_error=0", cases, "bug").Exits(1).Prints("finished")
	reports := run.Reports()
	require.Len(t, reports, 12, run)
	const past = "0 bytes after 4000-byte region"
	reports[0].Launched("buffer_launch").Allocated("buffer").Says(past, "5 |         a[i] = i;", "heap-buffer-overflow CompileSource:5 in in_buffer",
		"last = 1000\n", "element 1000 of 1000 (float) in the buffer of argument 'a'")
	reports[1].Launched("launch").Allocated("sub_buffer").Says(past, "in_sub_buffer", "an OpenCL sub-buffer", "in clCreateSubBuffer")
	reports[2].Allocated("sub_buffer").Says("4 bytes before 4000-byte region")
	reports[3].Allocated("host_pointer").Says(past, "host memory that an OpenCL buffer uses")
	reports[4].Allocated("shared_memory").Says(past)
	reports[5].Access("stale_argument").Allocated("stale_buffer").Freed("stale_release").Says("heap-use-after-free", "argument 0")
	reports[6].Summary("double_release").Freed("first_release").Says("double-free")
	reports[7].Says("READ of size 4004", past)
	reports[8].Says("api-error", "CL_INVALID_WORK_GROUP_SIZE", "has 2048 work-items, and the kernel's limit is 256")
	reports[9].Summary("shared_fill").Says("WRITE of size 404", "0 bytes after 400-byte region")
	reports[10].Summary("shared_copy").Says("READ of size 404", "0 bytes after 400-byte region")
	reports[11].Allocated("leak").Says("1234 byte(s) leaked in 1 allocation")
}
