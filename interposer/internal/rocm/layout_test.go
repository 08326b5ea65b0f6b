package rocm

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/hsabind"
)

// requireCompiles has the C++ compiler compare each expression with what Go takes it to be.
func requireCompiles(t *testing.T, rt harness.Runtime, facts map[string]uintptr) {
	t.Helper()
	source := "#include <stddef.h>\n#include <hip/hip_runtime_api.h>\n"
	for expression, value := range facts {
		source += fmt.Sprintf("static_assert((unsigned long)(%s) == %dul, %[1]q);\n", expression, value)
	}
	path := filepath.Join(t.TempDir(), "layout.cpp")
	require.NoError(t, os.WriteFile(path, []byte(source), 0o600))
	rt.Compile(t, harness.Fixture{Sources: []string{path}})
}

func TestHIP6Layouts(t *testing.T) {
	requireCompiles(t, harness.ROCm64(), map[string]uintptr{
		"offsetof(HIP_MEMSET_NODE_PARAMS, elementSize)": unsafe.Offsetof(DriverFillNode{}.ElementSize),
		"offsetof(HIP_MEMSET_NODE_PARAMS, height)":      unsafe.Offsetof(DriverFillNode{}.Rows),
		"sizeof(HIP_MEMCPY3D)":                          unsafe.Sizeof(DriverCopy3D{}),
	})
}

func TestHIP7Layouts(t *testing.T) {
	var node Node[CopyNode]
	requireCompiles(t, harness.ROCm72(), map[string]uintptr{
		"offsetof(HIP_MEMCPY3D, srcHost)":                         unsafe.Offsetof(DriverCopy3DSide{}.Host),
		"offsetof(HIP_MEMCPY3D, srcHeight)":                       unsafe.Offsetof(DriverCopy3DSide{}.Rows),
		"offsetof(HIP_MEMCPY3D, WidthInBytes)":                    unsafe.Offsetof(DriverCopy3D{}.Extent),
		"offsetof(hipMemcpy3DPeerParms, dstArray)":                unsafe.Offsetof(PeerCopy3D{}.Destination),
		"offsetof(hipMemcpy3DPeerParms, extent)":                  unsafe.Offsetof(PeerCopy3D{}.Extent),
		"offsetof(hipMemcpy3DOperand, op.ptr.layerHeight)":        unsafe.Offsetof(BatchOperand{}.Rows),
		"offsetof(hipMemcpy3DBatchOp, extent)":                    unsafe.Offsetof(BatchCopy3D{}.Extent),
		"sizeof(hipMemcpy3DBatchOp)":                              unsafe.Sizeof(BatchCopy3D{}),
		"offsetof(hipGraphNodeParams, memcpy.copyParams)":         unsafe.Offsetof(node.Parameters) + unsafe.Offsetof(node.Parameters.Copy),
		"offsetof(hipMemAllocNodeParams, dptr)":                   unsafe.Offsetof(hsabind.HIPAllocationNode{}.Pointer),
		"offsetof(hipStreamBatchMemOpParams, writeValue.address)": unsafe.Offsetof(MemoryOperation{}.Address),
		"sizeof(hipStreamBatchMemOpParams)":                       unsafe.Sizeof(MemoryOperation{}),

		"hipMemcpyOperandTypePointer": OperandPointer, "HIP_POINTER_ATTRIBUTE_RANGE_SIZE": AttributeRangeSize,
		"hipGraphNodeTypeMemcpy": NodeCopy, "hipGraphNodeTypeMemset": NodeFill, "hipGraphNodeTypeMemAlloc": NodeAllocation,
		"hipStreamMemOpWaitValue32": WaitValue32, "hipStreamMemOpWaitValue64": WaitValue64,
		"hipStreamMemOpWriteValue32": WriteValue32, "hipStreamMemOpWriteValue64": WriteValue64,
	})
}

// No release that can be installed has these, so the numbers are those of hsa_ext_amd.h at interface version 1.31.
func TestLaterHSALayouts(t *testing.T) {
	var d QueueDescriptor
	var c CopyOperation
	var p VendorDispatch
	assert.Equal(t, []uintptr{96, 8, 32, 40, 56},
		[]uintptr{unsafe.Sizeof(d), unsafe.Offsetof(d.Bytes), unsafe.Offsetof(d.Queue), unsafe.Offsetof(d.CUMask), unsafe.Offsetof(d.CUMaskBits)})
	assert.Equal(t, []uintptr{128, 16, 40, 48, 64},
		[]uintptr{unsafe.Sizeof(c), unsafe.Offsetof(c.Source), unsafe.Offsetof(c.Destination), unsafe.Offsetof(c.Size), unsafe.Offsetof(c.WaitFunction)})
	assert.Equal(t, []uintptr{64, 12, 20, 32, 48},
		[]uintptr{unsafe.Sizeof(p), unsafe.Offsetof(p.ClustersX), unsafe.Offsetof(p.ClusterSize), unsafe.Offsetof(p.KernelObject), unsafe.Offsetof(p.Dependency)})
}

func TestLaunchLayouts(t *testing.T) {
	requireCompiles(t, harness.ROCm72(), map[string]uintptr{
		"offsetof(hipLaunchParams, sharedMem)":                   unsafe.Offsetof(LaunchParams{}.Shared),
		"sizeof(hipLaunchParams)":                                unsafe.Sizeof(LaunchParams{}),
		"offsetof(hipFunctionLaunchParams, hStream)":             unsafe.Offsetof(FunctionLaunchParams{}.DriverLaunchConfig) + unsafe.Offsetof(DriverLaunchConfig{}.Stream),
		"sizeof(hipFunctionLaunchParams)":                        unsafe.Sizeof(FunctionLaunchParams{}),
		"offsetof(hipLaunchConfig_t, stream)":                    unsafe.Offsetof(LaunchConfig{}.Stream),
		"offsetof(HIP_LAUNCH_CONFIG, hStream)":                   unsafe.Offsetof(DriverLaunchConfig{}.Stream),
		"offsetof(hipFuncAttributes, maxDynamicSharedSizeBytes)": unsafe.Offsetof(FuncAttributes{}.MaxDynamicShared),
		"offsetof(hipFuncAttributes, sharedSizeBytes)":           unsafe.Offsetof(FuncAttributes{}.StaticShared),

		"HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES": FuncMaxDynamicShared, "hipErrorCooperativeLaunchTooLarge": uintptr(ErrorCooperativeTooLarge),
		"hipErrorStreamCaptureWrongThread": uintptr(ErrorCaptureLast),
	})
}
