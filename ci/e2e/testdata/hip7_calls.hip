// The copies and fills that HIP 6 and 7 added.
#include "cases.h"

#include <hip/hip_runtime.h>

static char data[8192];

static char *bytes(size_t size = 128)
{
    char *p;
    OK(hipMalloc(&p, size));
    return p;
}

static hipStream_t new_stream()
{
    hipStream_t stream;
    OK(hipStreamCreate(&stream));
    return stream;
}

static hipGraph_t new_graph()
{
    hipGraph_t graph;
    OK(hipGraphCreate(&graph, 0));
    return graph;
}

static hipCtx_t context()
{
    hipCtx_t context;
    OK(hipDevicePrimaryCtxRetain(&context, 0));
    return context;
}

// Each of these shapes is two slices of two rows of 32 bytes, and with the bug its destination is a byte short.

static HIP_MEMCPY3D driver_copy()
{
    HIP_MEMCPY3D copy = {};
    copy.srcMemoryType = copy.dstMemoryType = hipMemoryTypeDevice;
    copy.srcDevice = bytes(), copy.dstDevice = bytes(128 - bug);
    copy.srcPitch = copy.dstPitch = copy.WidthInBytes = 32;
    copy.srcHeight = copy.dstHeight = copy.Height = copy.Depth = 2;
    return copy;
}

template <class Parameters> static Parameters cuboid_copy()
{
    Parameters copy = {};
    copy.srcPtr = make_hipPitchedPtr(bytes(), 32, 32, 2);
    copy.dstPtr = make_hipPitchedPtr(bytes(128 - bug), 32, 32, 2);
    copy.extent = make_hipExtent(32, 2, 2);
    return copy;
}

template <class Parameters> static Parameters fill()
{
    Parameters fill = {};
    fill.dst = bytes(128 - bug), fill.elementSize = 4, fill.width = 32, fill.height = 1, fill.pitch = 128;
    return fill;
}

static hipGraphNode_t node;

CASE(driver_3d)
{
    HIP_MEMCPY3D copy = driver_copy();
    TRY(hipDrvMemcpy3D(&copy)); // @driver_3d
}

CASE(driver_copy_node)
{
    HIP_MEMCPY3D copy = driver_copy();
    TRY(hipDrvGraphAddMemcpyNode(&node, new_graph(), nullptr, 0, &copy, context())); // @driver_copy_node
}

CASE(driver_fill_node)
{
#if HIP_VERSION_MAJOR >= 7
    auto parameters = fill<hipMemsetParams>();
#else
    auto parameters = fill<HIP_MEMSET_NODE_PARAMS>();
#endif
    TRY(hipDrvGraphAddMemsetNode(&node, new_graph(), nullptr, 0, &parameters, context())); // @driver_fill_node
}

CASE(any_copy_node)
{
    hipGraphNodeParams parameters = {hipGraphNodeTypeMemcpy};
    parameters.memcpy.copyParams = cuboid_copy<hipMemcpy3DParms>();
    parameters.memcpy.copyParams.kind = hipMemcpyDeviceToDevice;
    TRY(hipGraphAddNode(&node, new_graph(), nullptr, 0, &parameters)); // @any_copy_node
}

CASE(any_fill_node)
{
    hipGraphNodeParams parameters = {hipGraphNodeTypeMemset};
    parameters.memset = fill<hipMemsetParams>();
    TRY(hipGraphAddNode(&node, new_graph(), nullptr, 0, &parameters)); // @any_fill_node
}

CASE(write_value) { TRY(hipStreamWriteValue64(new_stream(), bytes(16 - bug) + 8, 1, 0)); } // @write_value

CASE(looked_up)
{
    hipError_t (*copy)(void *, const void *, size_t, hipMemcpyKind);
    OK(hipGetProcAddress("hipMemcpy", (void **)&copy, HIP_VERSION_MAJOR * 100, 0, nullptr));
    TRY(copy(bytes(), data, 128 + bug, hipMemcpyDefault)); // @looked_up
}

#if HIP_VERSION_MAJOR >= 7

CASE(entry_point)
{
    hipError_t (*set)(void *, int, size_t);
    OK(hipGetDriverEntryPoint("hipMemset", (void **)&set, hipEnablePerThreadDefaultStream, nullptr));
    TRY(set(bytes(), 0, 128 + bug)); // @entry_point
}

CASE(batch)
{
    void *to[] = {bytes(), bytes()}, *from[] = {data, data};
    size_t sizes[] = {128, 128ul + bug}, failed = 0;
    hipStream_t stream = new_stream();
    TRY(hipMemcpyBatchAsync(to, from, sizes, 2, nullptr, nullptr, 0, &failed, stream)); // @batch
    CHECK(!bug || failed == 1);
    OK(hipStreamSynchronize(stream));
}

CASE(batch_3d)
{
    hipMemcpy3DBatchOp copy = {};
    copy.src.type = copy.dst.type = hipMemcpyOperandTypePointer;
    copy.src.op.ptr.ptr = bytes();
    copy.dst.op.ptr = {bytes(3 * 64 + 64 + 32 - bug), 64, 3};
    copy.extent = make_hipExtent(32, 2, 2);
    copy.srcAccessOrder = hipMemcpySrcAccessOrderStream;
    size_t failed;
    hipStream_t stream = new_stream();
    TRY(hipMemcpy3DBatchAsync(1, &copy, &failed, 0, stream)); // @batch_3d
    OK(hipStreamSynchronize(stream));
}

CASE(peer_3d)
{
    auto copy = cuboid_copy<hipMemcpy3DPeerParms>();
    TRY(hipMemcpy3DPeer(&copy)); // @peer_3d
}

CASE(peer_3d_async)
{
    auto copy = cuboid_copy<hipMemcpy3DPeerParms>();
    TRY(hipMemcpy3DPeerAsync(&copy, nullptr)); // @peer_3d_async
}

CASE(rows_of_8) { TRY(hipMemsetD2D8(bytes(64 + 8 - bug), 64, 0, 8, 2)); } // @rows_of_8
CASE(rows_of_16) { TRY(hipMemsetD2D16Async(bytes(64 + 16 - bug), 64, 0, 8, 2, nullptr)); } // @rows_of_16
CASE(rows_of_32) { TRY(hipMemsetD2D32(bytes(64 + 32 - bug), 64, 0, 8, 2)); } // @rows_of_32
CASE(width_in_bytes) { TRY(hipMemsetD2D32(bytes(128 - bug), 64, 0, 64, 2)); } // @width_in_bytes

#endif

int main(int argc, char **argv) { return run_cases(argc, argv); }
