// A kernel fills pinned memory, one page of which the CPU has protected: the one that the argument numbers.
#include <hip/hip_runtime.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>

__global__ void number(int *values)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = i;
}

int main(int argc, char **argv)
{
    const size_t page = 4096, size = 4096 * page, threads = 256;
    char *host = (char *)mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int *device;
    if (hipHostRegister(host, size, 0) || hipHostGetDevicePointer((void **)&device, host, 0))
        return 9;
    // By the second launch the kernel is translated.
    number<<<size / sizeof(int) / threads, threads>>>(device);
    if (hipDeviceSynchronize() || (argc > 1 && mprotect(host + page * atoi(argv[1]), page, PROT_NONE)))
        return 9;
    number<<<size / sizeof(int) / threads, threads>>>(device); // @launch
    if (hipDeviceSynchronize() || hipHostUnregister(host))
        return 9;
    puts("finished");
}
