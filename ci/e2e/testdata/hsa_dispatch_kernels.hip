#include <hip/hip_runtime.h>

// It has 20 bytes of arguments.
extern "C" __global__ void copy(int *to, const int *from, int count)
{
    if (threadIdx.x < count)
        to[threadIdx.x] = from[threadIdx.x];
}
