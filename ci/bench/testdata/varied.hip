// Times launches of the kernels, each with its wait. See varied_driver.h.
#include <hip/hip_runtime.h>

#include "varied_driver.h"

#define KERNEL __global__ void
#define GLOBAL
#define SHARED __shared__
#define BARRIER __syncthreads
#define ATOMIC_ADD atomicAdd
#define EXP expf
#define ITEM(axis) threadIdx.axis
#define GROUP(axis) blockIdx.axis
#define SIZE(axis) blockDim.axis
#define GRID(axis) (gridDim.axis * blockDim.axis)
#define ID(axis) (blockIdx.axis * blockDim.axis + threadIdx.axis)
#include "varied.h"

int main(int, char **argv)
{
    Inputs inputs;
    float *in, *out;
    unsigned *keys;
    OK(hipMalloc(&in, BYTES) || hipMalloc(&keys, BYTES) || hipMalloc(&out, BYTES));
    OK(hipMemcpy(in, inputs.numbers.data(), BYTES, hipMemcpyHostToDevice) || hipMemcpy(keys, inputs.keys.data(), BYTES, hipMemcpyHostToDevice));
    time_all(argv + 1, {
        [&] { OK(hipMemcpy(out, inputs.zeros.data(), BYTES, hipMemcpyHostToDevice)); },
        [&](const Work &work) {
            auto kernel = EACH_KERNEL(IF_NAMED) nullptr;
            dim3 group(work.group_width(), work.group_height());
            kernel<<<dim3(work.width / group.x, work.height / group.y), group>>>(in, keys, out, work.n);
            OK(hipGetLastError() || hipDeviceSynchronize());
        },
        [&](float *result) { OK(hipMemcpy(result, out, BYTES, hipMemcpyDeviceToHost)); },
    });
}
