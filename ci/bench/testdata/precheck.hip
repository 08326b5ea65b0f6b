// Usage: precheck LAUNCHES STEPS same|new queued|waited. Prints nanoseconds for each launch, the first included.
#include <hip/hip_runtime.h>

#include "timing.h"

__global__ void iterate(float *x, int steps, int launch)
{
    float &element = x[blockIdx.x * blockDim.x + threadIdx.x], value = element;
    for (int i = 0; i < steps; i++)
        value = value * 0.5f + launch;
    element = value;
}

__global__ void start() {}

int main(int, char **argv)
{
    const int groups = 256, items = 256, launches = atoi(argv[1]), steps = atoi(argv[2]);
    const bool changes = !strcmp(argv[3], "new"), waits = !strcmp(argv[4], "waited");
    float *x;
    OK(hipMalloc(&x, groups * items * sizeof *x) || hipMemset(x, 0, groups * items * sizeof *x));
    start<<<1, 1>>>();
    OK(hipDeviceSynchronize());
    double began = nanoseconds();
    for (int i = 0; i < launches; i++) {
        iterate<<<groups, items>>>(x, steps, changes ? i : 1);
        OK(waits && hipDeviceSynchronize());
    }
    OK(hipDeviceSynchronize());
    printf("%.0f\n", (nanoseconds() - began) / launches);
}
