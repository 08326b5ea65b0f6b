#include <hip/hip_runtime.h>

__global__ void fill(int *data) { data[threadIdx.x] = 1; }

int main() { fill<<<1, 1>>>(nullptr); }
