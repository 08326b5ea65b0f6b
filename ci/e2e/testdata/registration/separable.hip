// With kernels.hip, a program built with -fgpu-rdc, whose source files share one handle.
#include <hip/hip_runtime.h>

#include <cstdio>

extern __device__ int answer;
__managed__ int result;

__global__ void double_answer() { result = 2 * answer; }

int main() {
  double_answer<<<1, 1>>>();
  if (hipDeviceSynchronize() != hipSuccess) return 70;
  printf("%d\n", result);
}
