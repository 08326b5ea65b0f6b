// Usage: uninitialized WORK [MiB]. Times a kernel that is hard on detect_uninitialized, or measures memory.
#include <hip/hip_runtime.h>
#include <sys/resource.h>

#include "timing.h"

constexpr int N = 256;
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

// The last column of each tile is never written.
__global__ void padded_tiles(const float *a, float *c)
{
    __shared__ float left[16][17], right[16][17];
    int x = threadIdx.x % 16, y = threadIdx.x / 16, column = blockIdx.x % 16 * 16 + x, row = blockIdx.x / 16 * 16 + y;
    float sum = 0;
    for (int k = 0; k < N; k += 16) {
        left[y][x] = a[row * N + k + x], right[y][x] = a[(k + y) * N + column];
        __syncthreads();
        for (int i = 0; i < 16; i++)
            sum += left[y][i] * right[i][x];
        __syncthreads();
    }
    c[row * N + column] = sum;
}

__global__ void private_array(const float *a, float *c)
{
    float counts[80];
    for (int i = 0; i < 80; i++)
        counts[i] = i;
    for (int i = 0; i < 64; i++)
        counts[(int(a[i]) + i + threadIdx.x) % 80] += 1;
    c[INDEX] = counts[threadIdx.x % 80];
}

// Every value is undefined, so every wave is traced.
__global__ void copy_unwritten(const float *, float *c) { c[N * N + INDEX] = c[2 * N * N + INDEX]; }

// The rows of a matrix have unwritten padding between them, which every wave reaches across.
__global__ void padded_rows(const float *a, float *c)
{
    int row = blockIdx.x / 16 * 16 + threadIdx.x / 16, column = blockIdx.x % 16 * 16 + threadIdx.x % 16;
    float *element = c + row * (N + 32) + column;
    *element = a[row * N + column];
}

__global__ void touch(float *p) { p[INDEX] = 1; }

int main(int, char **argv)
{
    float *in, *out;
    if (!strcmp(argv[1], "resident")) { // prints the peak, in MiB, after touching the given size of a 4 GiB buffer
        OK(hipMalloc(&out, size_t(4) << 30));
        touch<<<1 + atoi(argv[2]) * 1024, 256>>>(out + (64 << 20));
        OK(hipDeviceSynchronize());
        rusage usage;
        OK(getrusage(RUSAGE_SELF, &usage));
        return !printf("%f\n", usage.ru_maxrss / 1024.0);
    }
#define CHOSEN(name) !strcmp(argv[1], #name) ? name:
    auto kernel = CHOSEN(padded_tiles) CHOSEN(private_array) CHOSEN(padded_rows) copy_unwritten;
    OK(hipMalloc(&in, 1 << 20) || hipMalloc(&out, 1 << 20) || hipMemset(in, 0, 1 << 20));
    print_best(10, 1, [&] {
        kernel<<<N, 256>>>(in, out);
        OK(hipDeviceSynchronize());
    });
}
