// Launches, copies and fills that HIP refuses, none of whose statuses is looked at.
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>

#include "cases.h"

__global__ void fill(int *out) { atomicAdd(out, 1); }
__global__ void __launch_bounds__(64) bounded(int *out) { atomicAdd(out, 2); }
__global__ void staged(int *out)
{
    __shared__ int fixed[16];
    extern __shared__ int more[];
    fixed[threadIdx.x % 16] = more[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = fixed[15 - threadIdx.x] + more[15 - threadIdx.x];
}

static int *buffer()
{
    static int *made;
    if (!made)
        OK(hipMalloc(&made, 4096));
    return made;
}

static hipStream_t stream()
{
    hipStream_t made;
    OK(hipStreamCreate(&made));
    if (bug)
        OK(hipStreamDestroy(made));
    return made;
}

// The program's own view of a refusal must stay what it is without checks.
static void show_last_error()
{
    printf("last error %d\n", hipGetLastError());
    OK(hipDeviceSynchronize());
}

CASE(large_block)
{
    int *out = buffer();
    for (int round = 0; round < 3; round++)
        fill<<<1, dim3(32, bug ? 64 : 2)>>>(out); // @large_block
    show_last_error();
}

CASE(launch_bounds)
{
    bounded<<<1, bug ? 256 : 64>>>(buffer()); // @launch_bounds
    show_last_error();
}

CASE(shared_memory)
{
    staged<<<1, 16, bug ? 1000000 : 64>>>(buffer()); // @shared_memory
    show_last_error();
}

CASE(empty_grid)
{
    int *out = buffer();
    void *arguments[] = {&out};
    hipExtLaunchKernel((void *)fill, bug ? 0 : 1, 1, arguments, 0, nullptr, nullptr, nullptr, 0); // @empty_grid
    show_last_error();
}

CASE(dead_stream)
{
    int *out = buffer();
    fill<<<1, 1, 0, stream()>>>(out); // @dead_stream
    show_last_error();
}

#if HIP_VERSION >= 60200000
CASE(function)
{
    int *out = buffer();
    void *arguments[] = {&out};
    hipFunction_t function;
    OK(hipGetFuncBySymbol(&function, (void *)bounded));
    hipExtModuleLaunchKernel(function, 128, 1, 1, bug ? 128 : 64, 1, 1, 0, nullptr, arguments, nullptr); // @function
    show_last_error();
}
#endif

CASE(null_source)
{
    int value = 1;
    hipMemcpy(buffer(), bug ? nullptr : &value, sizeof value, hipMemcpyHostToDevice); // @null_source
    show_last_error();
}

CASE(narrow_pitch)
{
    char rows[64] = {};
    hipMemcpy2D(buffer(), bug ? 8 : 16, rows, 16, 16, 4, hipMemcpyHostToDevice); // @narrow_pitch
    show_last_error();
}

CASE(null_fill)
{
    int *out = buffer();
    hipMemsetAsync(bug ? nullptr : out, 0, 4, nullptr); // @null_fill
    show_last_error();
}

namespace thrust {
void fill_n(int *out, int count) { ::fill<<<count, 1>>>(out); }
} // namespace thrust

// These fail in correct programs.
CASE(probes)
{
    void *huge;
    int local;
    hipPointerAttribute_t attributes;
    CHECK(hipMalloc(&huge, (size_t)1 << 46) != hipSuccess);
    hipPointerGetAttributes(&attributes, &local);
    hipHostGetDevicePointer(&huge, &local, 0);
    CHECK(hipSetDevice(99) != hipSuccess);
    thrust::fill_n(buffer(), 0);
    hipGetLastError();
    fill<<<64, 64>>>(buffer());
    while (hipStreamQuery(nullptr) == hipErrorNotReady) {}
}

int main(int argc, char **argv) { return run_cases(argc, argv); }
