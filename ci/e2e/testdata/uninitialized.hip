// Values from memory that was never written, and the many ways of writing it.
#include "cases.h"

#include <hip/hip_runtime.h>
#include <hsasan.h>
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

constexpr int N = 1024;
constexpr size_t BYTES = N * sizeof(float);

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
// Each case has a kernel of its own, so that its report is distinct.
#define ACCUMULATE(name) __global__ void name(float *p) { p[INDEX] += 1; }
#define LAUNCH(kernel, ...) kernel<<<N / 256, 256>>>(__VA_ARGS__)

__global__ void clear(float *p) { p[INDEX] = 0; }

static float *device_buffer(bool written)
{
    float *p;
    OK(hipMalloc(&p, BYTES)); // @helper_allocated
    if (written)
        OK(hipMemset(p, 0, BYTES));
    return p;
}

static void finish(void *p)
{
    OK(hipDeviceSynchronize());
    OK(hipFree(p));
}

__global__ void axpby(float a, float b, float *y)
{
    float old = y[INDEX]; // @times_zero_loaded
    y[INDEX] = a * INDEX + b * old; // @times_zero
}

CASE(times_zero)
{
    float *y;
    OK(hipMalloc(&y, BYTES)); // @times_zero_allocated
    if (!bug)
        OK(hipMemset(y, 0, BYTES));
    LAUNCH(axpby, 2, 0, y); // @times_zero_launched
    float second;
    OK(hipMemcpy(&second, y + 1, sizeof second, hipMemcpyDeviceToHost));
    printf("y[1] = %g\n", fabs(second));
    finish(y);
}

ACCUMULATE(after_short_fill) // @short_fill

CASE(short_fill)
{
    float *p = device_buffer(false);
    OK(hipMemset(p, 0, BYTES - bug));
    LAUNCH(after_short_fill, p);
    finish(p);
}

ACCUMULATE(after_rows) // @rows

CASE(rows)
{
    float *p = device_buffer(false);
    std::vector<float> host(N);
    OK(hipMemcpy2D(p, 256, host.data(), 256, 256 - 4 * bug, BYTES / 256, hipMemcpyHostToDevice));
    LAUNCH(after_rows, p);
    finish(p);
}

__global__ void count_positive(const float *p, int *count)
{
    if (p[INDEX] > 0) // @pinned
        atomicAdd(count, 1);
}

CASE(pinned)
{
    float *p, *count = device_buffer(true);
    OK(hipHostMalloc(&p, BYTES)); // @pinned_allocated
    for (int i = 0; i < N - bug; i++)
        p[i] = i % 2;
    LAUNCH(count_positive, p, (int *)count);
    finish(count);
    OK(hipHostFree(p));
}

__global__ void scatter(const int *index, float *out) { out[index[INDEX] & (N - 1)] = 1; } // @managed

CASE(managed)
{
    int *index;
    float *out = device_buffer(false);
    OK(hipMallocManaged(&index, BYTES)); // @managed_allocated
    for (int i = 0; i < N; i++)
        if (i != 77 || !bug)
            index[i] = i;
    LAUNCH(scatter, index, out);
    finish(out);
    OK(hipFree(index));
}

ACCUMULATE(after_copies) // @copied

CASE(copied)
{
    float *staging, *first = device_buffer(true), *second = device_buffer(true);
    OK(hipHostMalloc(&staging, BYTES)); // @copied_allocated
    memset(staging, 0, bug ? BYTES / 2 : BYTES);
    OK(hipMemcpyAsync(first, staging, BYTES, hipMemcpyHostToDevice));
    OK(hipMemcpyAsync(second, first, BYTES, hipMemcpyDeviceToDevice));
    LAUNCH(after_copies, second);
    finish(first);
    finish(second);
    OK(hipHostFree(staging));
}

__global__ void reverse_tile(float *out, int written)
{
    __shared__ float tile[256];
    if (threadIdx.x < written)
        tile[threadIdx.x] = 1;
    __syncthreads();
    out[INDEX] = tile[255 - threadIdx.x] * 2; // @lds
}

CASE(lds)
{
    float *out = device_buffer(false);
    LAUNCH(reverse_tile, out, 256 - bug);
    finish(out);
}

__global__ void copy_tile(float *out, int written)
{
    __shared__ float tile[256];
    if (threadIdx.x < written)
        tile[threadIdx.x] = 1;
    __syncthreads();
    out[INDEX] = tile[threadIdx.x]; // @downloaded_loaded
}

// The kernel only copies, and so does a host that takes the whole tile. One that takes just the unwritten part wants it.
CASE(downloaded)
{
    float *out = device_buffer(false), host[N];
    LAUNCH(copy_tile, out, 128);
    OK(hipMemcpy(host, out, BYTES, hipMemcpyDeviceToHost));
    OK(hipMemcpy(host, out + (bug ? 200 : 100), sizeof(float), hipMemcpyDeviceToHost)); // @downloaded
    finish(out);
}

__global__ void pick_private(float *out, int written)
{
    float values[100];
    for (int i = 0; i < written; i++)
        values[i] = i * out[INDEX];
    out[INDEX] = values[threadIdx.x % 100] + 1; // @scratch
}

CASE(scratch)
{
    float *out = device_buffer(true);
    LAUNCH(pick_private, out, 100 - bug);
    finish(out);
}

ACCUMULATE(in_large) // @large

CASE(large)
{
    float *p;
    OK(hipMalloc(&p, 4096 * MiB)); // @large_allocated
    float *middle = p + 500 * MiB + 7;
    LAUNCH(clear, middle - bug);
    LAUNCH(in_large, middle);
    finish(p);
}

ACCUMULATE(in_stream_pool) // @stream_pool

// The first owner's kernels are still to run when the buffer is handed out again.
CASE(stream_pool)
{
    hipStream_t stream;
    float *p, last = 0;
    OK(hipStreamCreate(&stream));
    for (int round = 0; round < 3; round++) {
        OK(hipMallocAsync((void **)&p, BYTES, stream)); // @stream_pool_allocated
        if (round < 2 || !bug)
            clear<<<N / 256, 256, 0, stream>>>(p);
        for (int i = 0; i < 20; i++)
            in_stream_pool<<<N / 256, 256, 0, stream>>>(p);
        OK(hipMemcpyAsync(&last, p, sizeof last, hipMemcpyDeviceToHost, stream));
        OK(hipFreeAsync(p, stream));
    }
    OK(hipStreamSynchronize(stream));
    CHECK(last == 20 || bug);
}

ACCUMULATE(in_own_pool) // @own_pool

// The pool's memory starts as zero, which only its first user may count on.
CASE(own_pool)
{
    float *pool = device_buffer(true), *result = device_buffer(false), first;
    hsasan_pool_create(pool, BYTES);
    hsasan_pool_alloc(pool, BYTES);
    for (int i = 0; i < 20; i++)
        LAUNCH(in_own_pool, pool);
    OK(hipMemcpyAsync(result, pool, BYTES, hipMemcpyDeviceToDevice));
    hsasan_pool_free(pool);
    hsasan_pool_alloc(pool, BYTES); // @own_pool_allocated
    if (!bug)
        LAUNCH(clear, pool);
    LAUNCH(in_own_pool, pool);
    OK(hipMemcpy(&first, result, sizeof first, hipMemcpyDeviceToHost));
    CHECK(first == 20);
    finish(pool);
    finish(result);
}

ACCUMULATE(accumulate)

struct Padded {
    char tag;
    double weight;
};

__global__ void weigh(const Padded *in, Padded *out)
{
    Padded p = in[INDEX];
    p.weight += p.tag;
    out[INDEX] = p;
}

// One tag in 256 is what the memory held before.
CASE(padding)
{
    Padded *host, *in, *out;
    OK(hipHostMalloc(&host, N * sizeof *host) || hipMalloc(&in, N * sizeof *in) || hipMalloc(&out, N * sizeof *out));
    for (int i = 0; i < N; i++)
        ((volatile Padded *)host)[i].tag = i, ((volatile Padded *)host)[i].weight = 1;
    OK(hipMemcpy(in, host, N * sizeof *in, hipMemcpyHostToDevice));
    LAUNCH(weigh, in, out);
    LAUNCH(weigh, host, in);
    LAUNCH(weigh, out, in);
    finish(in);
    finish(out);
    OK(hipHostFree(host));
}

CASE(graph)
{
    float *filled = device_buffer(false), *copied = device_buffer(false);
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t executable;
    OK(hipStreamCreate(&stream));
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    OK(hipMemsetAsync(filled, 0, BYTES, stream));
    OK(hipMemcpyAsync(copied, filled, BYTES, hipMemcpyDeviceToDevice, stream));
    accumulate<<<N / 256, 256, 0, stream>>>(copied);
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    for (int i = 0; i < 2; i++)
        OK(hipGraphLaunch(executable, stream));
    finish(filled);
    finish(copied);
}

// The child is forked before either process has a runtime, so this must be the first case.
CASE(peer)
{
    int channel[2], status;
    hipIpcMemHandle_t handle;
    OK(pipe(channel));
    if (fork() == 0) {
        float *imported;
        CHECK(read(channel[0], &handle, sizeof handle) == sizeof handle);
        // hipIpcMemLazyEnablePeerAccess is 0 in HIP 5.2, and 1 later.
        CHECK(hipIpcOpenMemHandle((void **)&imported, handle, 0) == hipSuccess ||
              hipIpcOpenMemHandle((void **)&imported, handle, 1) == hipSuccess);
        LAUNCH(clear, imported);
        LAUNCH(clear, imported + 16 * MiB);
        OK(hipDeviceSynchronize());
        exit(0);
    }
    float *p;
    OK(hipMalloc(&p, 128 * MiB));
    OK(hipIpcGetMemHandle(&handle, p));
    CHECK(write(channel[1], &handle, sizeof handle) == sizeof handle);
    CHECK(wait(&status) > 0 && status == 0);
    LAUNCH(accumulate, p);
    LAUNCH(accumulate, p + 16 * MiB);
    finish(p);
}

CASE(nans)
{
    float *p, host[2];
    OK(hipMalloc(&p, 64 * MiB));
    OK(hipMemcpy(host, p + 8 * MiB, sizeof host, hipMemcpyDeviceToHost));
    printf("%f %f\n", fabs(host[0]), fabs(*(double *)host));
    finish(p);
}

int main(int argc, char **argv) { return run_cases(argc, argv); }
