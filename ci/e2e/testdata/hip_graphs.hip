// Bugs in the nodes of a graph, and in the memory that a graph allocates.
#include "cases.h"

#include <hip/hip_runtime.h>

#if HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR < 506 // the headers that serve ROCm 6.3.3 too
struct hipMemAllocNodeParams {
    hipMemPoolProps poolProps;
    const void *accessDescs;
    size_t accessDescCount, bytesize;
    void *dptr;
};
extern "C" __attribute__((weak)) hipError_t hipGraphAddMemAllocNode(hipGraphNode_t *, hipGraph_t, const hipGraphNode_t *, size_t, hipMemAllocNodeParams *);
#endif

static char data[256];
static hipGraph_t graph;
static hipGraphNode_t node;
static hipStream_t stream;

__global__ void count(char *p)
{
    p[threadIdx.x] = threadIdx.x; // @count
}

static char *bytes(size_t size = 100)
{
    char *p;
    OK(hipMalloc(&p, size));
    return p;
}

static hipGraph_t new_graph()
{
    OK(hipGraphCreate(&graph, 0));
    return graph;
}

static hipGraphExec_t instantiate()
{
    hipGraphExec_t executable;
    OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    return executable;
}

static void launch(hipGraphExec_t executable)
{
    OK(hipGraphLaunch(executable, stream));
    OK(hipStreamSynchronize(stream));
}

static void add_upload() { OK(hipGraphAddMemcpyNode1D(&node, new_graph(), nullptr, 0, bytes(), data, 100, hipMemcpyHostToDevice)); }

CASE(add_copy) { TRY(hipGraphAddMemcpyNode1D(&node, new_graph(), nullptr, 0, bytes(), data, 100 + bug, hipMemcpyHostToDevice)); } // @add_copy

CASE(set_copy)
{
    add_upload();
    TRY(hipGraphMemcpyNodeSetParams1D(node, bytes(50), data, 50 + bug, hipMemcpyHostToDevice)); // @set_copy
}

CASE(update_copy)
{
    add_upload();
    char *p = bytes();
    hipGraphExec_t executable = instantiate();
    if (bug)
        OK(hipFree(p)); // @update_copy_freed
    TRY(hipGraphExecMemcpyNodeSetParams1D(executable, node, p, data, 100, hipMemcpyHostToDevice)); // @update_copy
    launch(executable);
}

CASE(add_slices)
{
    hipMemcpy3DParms copy = {};
    copy.srcPtr = make_hipPitchedPtr(data, 16, 16, 4);
    copy.dstPtr = make_hipPitchedPtr(bytes(128), 16, 16, 4);
    copy.extent = make_hipExtent(16, 4, 2 + bug);
    copy.kind = hipMemcpyHostToDevice;
    TRY(hipGraphAddMemcpyNode(&node, new_graph(), nullptr, 0, &copy)); // @add_slices
}

CASE(add_fill)
{
    hipMemsetParams fill = {};
    fill.dst = bytes();
    fill.elementSize = 4;
    fill.width = 25 + bug;
    fill.height = 1;
    TRY(hipGraphAddMemsetNode(&node, new_graph(), nullptr, 0, &fill)); // @add_fill
}

CASE(captured_allocation)
{
    char *p;
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    OK(hipMallocAsync((void **)&p, 101, stream)); // @captured_allocation
    count<<<1, 101 + bug, 0, stream>>>(p);
    OK(hipMemcpyAsync(data, p, 101, hipMemcpyDeviceToHost, stream));
    OK(hipFreeAsync(p, stream));
    OK(hipStreamEndCapture(stream, &graph));
    hipGraphExec_t executable = instantiate();
    launch(executable);
    launch(executable);
    CHECK(data[100] == 100);
}

CASE(allocation_node)
{
    hipMemAllocNodeParams allocation = {};
    allocation.poolProps.allocType = hipMemAllocationTypePinned;
    allocation.poolProps.location.type = hipMemLocationTypeDevice;
    allocation.bytesize = 70;
    OK(hipGraphAddMemAllocNode(&node, new_graph(), nullptr, 0, &allocation)); // @allocation_node
    hipGraphNode_t copy;
    OK(hipGraphAddMemcpyNode1D(&copy, graph, &node, 1, allocation.dptr, data, 70, hipMemcpyHostToDevice));
    launch(instantiate());
    count<<<1, 70 + bug, 0, stream>>>((char *)allocation.dptr);
    OK(hipStreamSynchronize(stream));
    OK(hipFree(allocation.dptr)); // ROCr 6.4 crashes at exit if it is still mapped
}

int main(int argc, char **argv)
{
    OK(hipStreamCreate(&stream));
    return run_cases(argc, argv);
}
