// Correct programs that ignore every error, as many do. Each case launches in another way.
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>

#include "../cases.h"

extern "C" __global__ void answer(int *out) { *out = 42; }

static int *out;
static void *arguments[] = {&out};

static void start() { hipMalloc(&out, sizeof *out); }

static void finish()
{
    int got = 0;
    hipDeviceSynchronize();
    hipMemcpy(&got, out, sizeof got, hipMemcpyDeviceToHost);
    printf("answer %d\n", got);
    hipMemset(out, 0, sizeof *out);
}

static void run(hipGraph_t graph)
{
    hipGraphExec_t executable;
    if (hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0) == hipSuccess)
        hipGraphLaunch(executable, nullptr);
}

#define LAUNCH(id, ...) CASE(id) { start(); __VA_ARGS__; finish(); }

LAUNCH(chevrons, answer<<<1, 1>>>(out)) // @launch
LAUNCH(extended, hipExtLaunchKernel((void *)answer, 1, 1, arguments, 0, nullptr, nullptr, nullptr, 0))
LAUNCH(cooperative, hipLaunchCooperativeKernel((void *)answer, 1, 1, arguments, 0, nullptr))
LAUNCH(by_pointer, hipConfigureCall(1, 1, 0, nullptr); hipSetupArgument(&out, sizeof out, 0); hipLaunchByPtr((void *)answer))

CASE(multi_device)
{
    start();
    hipLaunchParams launch = {(void *)answer, 1, 1, arguments, 0, nullptr};
    hipStreamCreate(&launch.stream);
    hipExtLaunchMultiKernelMultiDevice(&launch, 1, 0);
    finish();
}

CASE(captured)
{
    start();
    hipStream_t stream;
    hipGraph_t graph;
    hipStreamCreate(&stream);
    hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal);
    answer<<<1, 1, 0, stream>>>(out);
    if (hipStreamEndCapture(stream, &graph) == hipSuccess)
        run(graph);
    finish();
}

static hipKernelNodeParams node_parameters()
{
    hipKernelNodeParams parameters = {};
    parameters.func = (void *)answer;
    parameters.gridDim = parameters.blockDim = 1;
    parameters.kernelParams = arguments;
    return parameters;
}

CASE(kernel_node)
{
    start();
    hipGraph_t graph;
    hipGraphNode_t node;
    hipKernelNodeParams parameters = node_parameters();
    hipGraphCreate(&graph, 0);
    hipGraphAddKernelNode(&node, graph, nullptr, 0, &parameters);
    run(graph);
    finish();
}

#if HIP_VERSION_MAJOR >= 7
CASE(any_node)
{
    start();
    hipGraph_t graph;
    hipGraphNode_t node;
    hipGraphNodeParams parameters = {hipGraphNodeTypeKernel};
    parameters.kernel = node_parameters();
    hipGraphCreate(&graph, 0);
    hipGraphAddNode(&node, graph, nullptr, 0, &parameters);
    run(graph);
    finish();
}

LAUNCH(configured, hipLaunchConfig_t config = {1, 1}; hipLaunchKernelExC(&config, (void *)answer, arguments))

CASE(by_symbol)
{
    start();
    hipFunction_t function = nullptr;
    hipGetFuncBySymbol(&function, (void *)answer);
    hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
    finish();
}
#endif

CASE(asks_first)
{
    hipFuncAttributes attributes;
    if (hipFuncGetAttributes(&attributes, (void *)answer) == hipSuccess)
        case_chevrons();
    else
        puts("on the CPU instead");
}

int main(int argc, char **argv) { return run_cases(argc, argv); }
