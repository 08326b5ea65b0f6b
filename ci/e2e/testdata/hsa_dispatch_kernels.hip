#include <hip/hip_runtime.h>

// It has 20 bytes of arguments.
extern "C" __global__ void copy(int *to, const int *from, int count)
{
    if (threadIdx.x < count)
        to[threadIdx.x] = from[threadIdx.x];
}

// Reads the first hidden argument, as OpenCL's get_global_id does.
extern "C" __global__ void global_offset(int *to, const int *, int)
{
    *to = *(const int *)__builtin_amdgcn_implicitarg_ptr();
}
