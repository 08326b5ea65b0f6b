// Usage: kernels NAME N DIMENSIONS. Times a launch of one of speed.hip's kernels, with its wait.
#include <hip/hip_runtime.h>
#include <vector>

#include "timing.h"
#include "types.h"

#define KERNEL __global__ void
#define SHARED __shared__
#define BARRIER __syncthreads
#define ITEM(axis) threadIdx.axis
#define GROUP(axis) blockIdx.axis
#define SIZE(axis) blockDim.axis
#define ID(axis) (blockIdx.axis * blockDim.axis + threadIdx.axis)
#include "../../../mock/compute/testdata/speed.hip"

int main(int, char **argv)
{
#define CHOSEN(name) !strcmp(argv[1], #name) ? name:
    auto kernel = CHOSEN(saxpy) CHOSEN(stencil) CHOSEN(multiply) CHOSEN(reduce) divergent;
    int n = atoi(argv[2]);
    bool square = atoi(argv[3]) == 2;
    std::vector<f32> data(1 << 20);
    for (size_t i = 0; i < data.size(); i++)
        data[i] = i % 7;
    f32 *in, *out;
    OK(hipMalloc(&in, 4 << 20) || hipMalloc(&out, 4 << 20));
    OK(hipMemcpy(in, data.data(), 4 << 20, hipMemcpyHostToDevice));
    print_best(50, 1, [&] {
        kernel<<<square ? dim3(n / 16, n / 16) : dim3(n / 256), square ? dim3(16, 16) : dim3(256)>>>(in, out, n);
        OK(hipDeviceSynchronize());
    });
}
