// A project's test, for the Action and the test runners: "fits", or "overflows" by one element.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

__global__ void scale(float *data, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        data[i] = 2.0f * i; // @store
}

int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "xnack"))
        return printf("HSA_XNACK=%s\n", getenv("HSA_XNACK") ?: "unset") < 0;

    const int n = 100;
    bool overflows = argc > 1 && !strcmp(argv[1], "overflows");
    float *data, last = 0;
    if (hipMalloc(&data, n * sizeof *data) != hipSuccess) // @allocate
        return 99;
    scale<<<2, 64>>>(data, n + overflows); // @launch
    if (hipMemcpy(&last, data + n - 1, sizeof last, hipMemcpyDeviceToHost) != hipSuccess || hipFree(data) != hipSuccess)
        return 99;
    printf("last = %g\n", last);
    return last == 2.0f * (n - 1) ? 0 : 99;
}
