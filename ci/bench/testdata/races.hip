// Usage: races MiB. Prints the peak of resident memory, in MiB, after a kernel has updated so much.
#include <hip/hip_runtime.h>
#include <sys/resource.h>

#include "timing.h"

__global__ void increment(float *p) { p[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

int main(int, char **argv)
{
    int mib = atoi(argv[1]);
    float *buffer;
    OK(hipMalloc(&buffer, size_t(mib) << 20));
    increment<<<mib * 1024, 256>>>(buffer);
    OK(hipDeviceSynchronize());
    rusage usage;
    OK(getrusage(RUSAGE_SELF, &usage));
    printf("%f\n", usage.ru_maxrss / 1024.0);
}
