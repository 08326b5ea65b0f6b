#include <hip/hip_runtime.h>

namespace physics {
template <typename T> __device__ inline void store(T *out, int i, T value) {
    out[i] = value;
}

template <typename T> __global__ void step(T *out, const T *in, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int k = 0; k < n; k++)
        store(out, i + k, in[i] * k);
    atomicAdd(out, in[0]);
}

template __global__ void step<float>(float *, const float *, int);
} // namespace physics
