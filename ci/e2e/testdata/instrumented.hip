// Kernels for a build with -fsanitize=address.
#include <hip/hip_runtime.h>

#include "cases.h"

constexpr int count = 10;
__device__ int table[count];

__global__ void number(int *out)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = i; // @write @cooperative @last_wave @past_malloc
}

__device__ __noinline__ int fetch(const int *in, int i)
{
    return in[i]; // @read
}

__global__ void pick(int *out, const int *in, int i) { *out = fetch(in, i); }

__global__ void first_of(int *out, const int *in) { *out = *in; } // @after_free

__global__ void lookup(int *out, int i)
{
    table[i] = i; // @global
    *out = table[count - 1];
}

__global__ void greet(int *out, int i)
{
    printf("hello from %d of block %d\n", (int)threadIdx.x, (int)blockIdx.x);
    out[i] = 1; // @printing
}

__global__ void replayed(int *out, int i) { out[i] += 1; } // @graph

__global__ void stage(int *out, int fixed, int dynamic)
{
    __shared__ int tile[count], other[3];
    extern __shared__ int rest[];
    other[threadIdx.x % 3] = 1;
    tile[fixed] = 2; // @shared
    rest[dynamic] = 3; // @dynamic_shared
    __syncthreads();
    *out = tile[*out % count] + other[*out % 3] + rest[*out % 4];
}

static int *ints(size_t n)
{
    int *p;
    OK(hipMalloc(&p, n * sizeof *p)); // @write_allocated @last_wave_allocated @read_allocated @after_free_allocated
    return p;
}

static int value_at(const int *p)
{
    int value;
    OK(hipMemcpy(&value, p, sizeof value, hipMemcpyDeviceToHost));
    return value;
}

CASE(write)
{
    int *p = ints(count);
    number<<<1, count + bug>>>(p); // @write_launched
    CHECK(value_at(p + count - 1) == count - 1 || bug);
}

static void launch_stage(int fixed, int dynamic)
{
    int *p = ints(1);
    OK(hipMemset(p, 0, sizeof *p));
    stage<<<1, 1, 4 * sizeof(int)>>>(p, fixed, dynamic);
    value_at(p);
}
CASE(shared) { launch_stage(count - 1 + bug, 0); }
CASE(dynamic_shared) { launch_stage(0, 3 + bug); }

CASE(last_wave)
{
    number<<<2 + bug, 128>>>(ints(2 * 128 + 70));
    OK(hipDeviceSynchronize());
}

CASE(read)
{
    pick<<<1, 1>>>(ints(1), ints(count), count - 1 + bug);
    OK(hipDeviceSynchronize());
}

CASE(after_free)
{
    int *out = ints(1), *p = ints(count);
    if (bug)
        OK(hipFree(p)); // @after_free_freed
    first_of<<<1, 1>>>(out, p);
    OK(hipDeviceSynchronize());
}

CASE(global)
{
    int *out = ints(1);
    lookup<<<1, 1>>>(out, count - 1 + bug);
    CHECK(value_at(out) == count - 1 || bug);
}

CASE(printing)
{
    greet<<<3, 2>>>(ints(count), count - 1 + bug);
    OK(hipDeviceSynchronize());
}

CASE(graph)
{
    int *p = ints(count);
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t launchable;
    OK(hipMemset(p, 0, count * sizeof *p));
    OK(hipStreamCreate(&stream));
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    replayed<<<1, 1, 0, stream>>>(p, count - 1 + bug);
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphInstantiate(&launchable, graph, nullptr, nullptr, 0));
    for (int i = 0; i < 3; i++)
        OK(hipGraphLaunch(launchable, stream));
    OK(hipStreamSynchronize(stream));
    CHECK(value_at(p + count - 1) == 3 || bug);
}

CASE(cooperative)
{
    int *p = ints(count);
    void *arguments[] = {&p};
    OK(hipLaunchCooperativeKernel((void *)number, dim3(1), dim3(count + bug), arguments, 0, nullptr));
    OK(hipDeviceSynchronize());
}

CASE(past_malloc)
{
    int *host = (int *)malloc(count * sizeof *host); // @past_malloc_allocated
    number<<<1, count + bug>>>(host);
    OK(hipDeviceSynchronize());
    CHECK(host[count - 1] == count - 1 || bug);
    free(host);
}

CASE(cpu_past_pinned)
{
    volatile int *p;
    OK(hipHostMalloc((void **)&p, count * sizeof *p)); // @cpu_past_pinned_allocated
    p[count - 1 + bug] = 1;                            // @cpu_past_pinned
}

CASE(delete_pinned)
{
    int *host = new int[count];
    OK(hipHostRegister(host, count * sizeof *host, 0)); // @delete_pinned_allocated
    if (!bug)
        OK(hipHostUnregister(host));
    delete[] host; // @delete_pinned
}

// Each hardware queue has a hostcall buffer of its own.
CASE(streams)
{
    for (int i = 0; i < 5; i++) {
        hipStream_t stream;
        OK(hipStreamCreate(&stream));
        greet<<<1, 1, 0, stream>>>(ints(1), 0);
        OK(hipStreamSynchronize(stream));
        OK(hipStreamDestroy(stream));
    }
}

// Buffers of changing sizes come to lie where others were, and are used to their last byte.
CASE(reuse)
{
    hipStream_t stream;
    OK(hipStreamCreate(&stream));
    for (int n = 1; n <= 200; n += 7) {
        int *p = ints(n), *pooled, rest = n % 2 ? 208 - n : n;
        OK(hipMallocAsync((void **)&pooled, rest * sizeof *pooled, stream));
        number<<<1, n, 0, stream>>>(p);
        number<<<1, rest, 0, stream>>>(pooled);
        OK(hipFreeAsync(pooled, stream));
        OK(hipFree(p));
    }
}

static int *last_words;

// The handler runs after hsasan's own, which is registered when HIP starts.
CASE(at_exit)
{
    atexit([] {
        int index = count - 1 + bug;
        void *arguments[] = {&last_words, &index};
        if (last_words) // <<<>>> would use a thread_local of HIP 6.4's that exit has destroyed
            OK(hipLaunchKernel((void *)greet, 1, 1, arguments, 0, nullptr));
        OK(hipDeviceSynchronize());
    });
    last_words = ints(count);
    greet<<<1, 1>>>(last_words, 0);
}

int main(int argc, char **argv) { return run_cases(argc, argv); }
