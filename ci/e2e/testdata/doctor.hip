// Leaves a file behind if any of it runs.
#include <hip/hip_runtime.h>

#include <cstdio>

__global__ void fill(int *data) { data[threadIdx.x] = 1; }

__attribute__((constructor)) static void leave_trace() { fopen("ran", "w"); }

int main() { fill<<<1, 1>>>(nullptr); }
