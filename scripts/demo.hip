// y = a*x + y, with an off-by-one that a GPU lets pass: the results are right.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= n)
    y[i] = a * x[i] + y[i]; // i == n is one too far
}

static void check(hipError_t status) {
  if (status == hipSuccess) return;
  fprintf(stderr, "HIP failed: %s\n", hipGetErrorString(status));
  exit(2);
}

int main() {
  const int n = 1000, bytes = n * sizeof(float);
  std::vector<float> host(n, 1.0f);
  float *x, *y;
  check(hipMalloc(&x, bytes));
  check(hipMalloc(&y, bytes));
  check(hipMemcpy(x, host.data(), bytes, hipMemcpyHostToDevice));
  check(hipMemcpy(y, host.data(), bytes, hipMemcpyHostToDevice));

  saxpy<<<(n + 255) / 256, 256>>>(n, 2.0f, x, y);

  check(hipMemcpy(host.data(), y, bytes, hipMemcpyDeviceToHost));
  printf("y[0] = %g\n", host[0]);
  check(hipFree(x));
  check(hipFree(y));
}
