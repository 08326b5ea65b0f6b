// What precheck must not disturb, and bugs that only some workgroups or launches have.
#include "cases.h"

#include <assert.h>
#include <hip/hip_runtime.h>
// Older releases need that first.
#include <hip/hip_cooperative_groups.h>
#include <thread>
#include <unistd.h>

template <typename T = int> static T *fresh(size_t count)
{
    T *p;
    OK(hipMalloc(&p, count * sizeof(T))); // @buffer
    return p;
}

static void finish() { OK(hipDeviceSynchronize()); }

static int *zeros(size_t count)
{
    int *p = fresh(count);
    OK(hipMemset(p, 0, count * sizeof *p));
    finish();
    return p;
}

static volatile int *pinned(size_t count = 1)
{
    int *p;
    OK(hipHostMalloc(&p, count * sizeof *p, hipHostMallocPortable));
    return (int *)memset(p, 0, count * sizeof *p);
}

static int fetch(const int *p)
{
    int value;
    OK(hipMemcpy(&value, p, sizeof value, hipMemcpyDeviceToHost));
    return value;
}

static hipStream_t new_stream()
{
    hipStream_t stream;
    OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    return stream;
}

// Nothing that a kernel does may happen twice.
__device__ int total;
__global__ void count(int *device, volatile int *host, int *managed)
{
    atomicAdd(device + blockIdx.x * 1024, 1);
    atomicAdd((int *)host, 1);
    atomicAdd(managed, 1);
    atomicAdd(&total, 1);
}

CASE(once)
{
    int *device = zeros(600 * 1024), *managed, found;
    volatile int *host = pinned();
    OK(hipMallocManaged(&managed, sizeof *managed));
    *managed = 0;
    for (int i = 0; i < 3; i++)
        count<<<600, 2>>>(device, host, managed);
    OK(hipMemcpyFromSymbol(&found, HIP_SYMBOL(total), sizeof found));
    CHECK(found == 3600 && *host == 3600 && *managed == 3600 && fetch(device) == 6 && fetch(device + 599 * 1024) == 6);
}

__global__ void greet(const int *p, int i, int *out)
{
    printf("hello from %d\n", (int)blockIdx.x);
    *out = p[i]; // @after_printf
}
CASE(after_printf) { greet<<<1, 1>>>(zeros(10), 9 + bug, zeros(1)), finish(); }

// The index is right only once the work before the launch is done.
__global__ void set_late(int *p, int value, volatile int *go)
{
    while (!*go)
        __builtin_amdgcn_s_sleep(8);
    *p = value;
}
__global__ void gather(const int *p, const int *index, int *out) { *out = p[*index]; } // @behind_host

static int *bad_index()
{
    int *index = fresh(1), far = 11;
    OK(hipMemcpy(index, &far, sizeof far, hipMemcpyHostToDevice));
    return index;
}

CASE(behind_host)
{
    int *index = bad_index(), *data = zeros(10), *out = zeros(1);
    volatile int *go = pinned();
    set_late<<<1, 1>>>(index, 9 + bug, go);
    gather<<<1, 1>>>(data, index, out);
    usleep(20000);
    *go = 1;
    finish();
}

CASE(behind_stream)
{
    int *index = bad_index(), *data = zeros(10), *out = zeros(1);
    volatile int *go = pinned(2);
    hipStream_t first = new_stream(), second = new_stream();
    hipEvent_t set;
    OK(hipEventCreate(&set));
    set_late<<<1, 1, 0, first>>>(index, 9, go);
    OK(hipEventRecord(set, first));
    OK(hipStreamWaitEvent(second, set, 0));
    gather<<<1, 1, 0, second>>>(data, index, out);
    OK(hipMemcpyAsync((int *)go + 1, out, sizeof *out, hipMemcpyDeviceToHost, second));
    *go = 1;
    finish();
}

// Each kernel waits for the other, on two GPUs if there are two.
__global__ void meet(volatile int *mine, volatile int *theirs)
{
    *mine = 1;
    __threadfence_system();
    while (!*theirs)
        __builtin_amdgcn_s_sleep(8);
}

CASE(peers)
{
    int gpus;
    OK(hipGetDeviceCount(&gpus));
    volatile int *flags = pinned(2);
    hipStream_t streams[2];
    for (int i = 0; i < 2; i++) {
        OK(hipSetDevice(i % gpus));
        meet<<<1, 1, 0, streams[i] = new_stream()>>>(flags + 1, flags + 1); // loads the code
    }
    for (hipStream_t stream : streams)
        OK(hipStreamSynchronize(stream));
    flags[1] = 0;
    for (int i = 0; i < 2; i++) {
        OK(hipSetDevice(i % gpus));
        meet<<<1, 1, 0, streams[i]>>>(flags + i, flags + 1 - i);
    }
    for (hipStream_t stream : streams)
        OK(hipStreamSynchronize(stream));
    OK(hipSetDevice(0));
}

// Each workgroup waits for the one before, as in a single-pass scan, and takes its index from it.
__global__ void chain(int *done, int *out)
{
    int i = 0;
    while (blockIdx.x > 0 && (i = __hip_atomic_load(done + blockIdx.x - 1, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)) == 0) {
    }
    out[i - blockIdx.x] = i;
    __hip_atomic_store(done + blockIdx.x, i + 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}

CASE(chained)
{
    int *out = zeros(1);
    chain<<<100, 1>>>(zeros(100), out);
    CHECK(fetch(out) == 99);
}

__global__ void together(int *p)
{
    p[blockIdx.x] = 1;
    cooperative_groups::this_grid().sync();
    if (blockIdx.x == 0)
        p[0] += p[1];
}

CASE(cooperative)
{
    int *p = zeros(2);
    void *arguments[] = {&p};
    OK(hipLaunchCooperativeKernel((void *)together, 2, 1, arguments, 0, nullptr));
    CHECK(fetch(p) == 2);
}

__global__ void add_up(int *sum, const int *p, int i) { *sum += p[i] + 1; } // @in_graph

CASE(in_graph)
{
    int *sum = zeros(1), *data = zeros(10);
    hipStream_t stream = new_stream();
    hipGraph_t graph;
    hipGraphExec_t instance;
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (int i = 7; i < 10; i++)
        add_up<<<1, 1, 0, stream>>>(sum, data, i + bug);
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
    for (int i = 0; i < 2; i++)
        OK(hipGraphLaunch(instance, stream));
    OK(hipStreamSynchronize(stream));
    CHECK(fetch(sum) == 6 || bug);
}

// The host raises a limit and then an index. A copy of the limit that is older than the index's would be overrun.
__global__ void follow(volatile int *limit, volatile int *index, const int *data, int *out)
{
    int seen = *limit;
    for (long began = __builtin_readcyclecounter(); __builtin_readcyclecounter() - began < 20000000;)
        __builtin_amdgcn_s_waitcnt(0);
    int i = *index;
    *out = data[*limit >= i ? 0 : 10] + seen;
}

CASE(changing)
{
    volatile int *limit = pinned(), *index = pinned(), *stop = pinned();
    int *data = zeros(10), *out = zeros(1);
    std::thread host([=] {
        for (; !*stop; usleep(50))
            *index = *limit = *limit + 1;
    });
    for (int i = 0; i < 6; i++)
        follow<<<1, 1>>>(limit, index, data, out);
    finish();
    *stop = 1;
    host.join();
}

// Only the last row of workgroups reads too far.
__global__ void rows(const int *p, int *out, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (y < height && p[y * 128 + x]) // @last_row
        *out = 1;
}
CASE(last_row) { rows<<<dim3(16, 13), dim3(8, 8)>>>(zeros(128 * 100), zeros(1), 100 + bug), finish(); }

__global__ void pick(const int *p, int *out, int group, int i)
{
    if (blockIdx.x == group)
        *out = p[i]; // @one_group
}
CASE(one_group) { pick<<<5000, 1>>>(zeros(10), zeros(1), 1234, 9 + bug), finish(); }

__global__ void peek(const int *p, int *out) { *out = p[blockIdx.x]; } // @later_launch
CASE(later_launch)
{
    int *data = zeros(100), *out = zeros(1);
    for (int i = 0; i < 101; i++)
        peek<<<i < 100 ? 99 : 100 + bug, 1>>>(data, out);
    finish();
}

__global__ void reverse(int *out, bool waits)
{
    __shared__ int tile[128];
    tile[threadIdx.x] = threadIdx.x + 1;
    if (waits)
        __syncthreads();
    out[blockIdx.x * 128 + threadIdx.x] = tile[127 - threadIdx.x]; // @racing
}
CASE(racing) { reverse<<<50, 128>>>(zeros(50 * 128), !bug), finish(); }

// Most of the workgroups that write a buffer are not sampled, and they store single bytes of what it is filled with.
__global__ void set_bytes(unsigned char *p) { p[blockIdx.x] = blockIdx.x % 2 ? 0x7f : blockIdx.x % 4 ? 0xfb : 0xdd; }
__global__ void sum(const int *p, int count, int *out)
{
    for (int i = 0; i < count; i++)
        *out += p[i] > 5; // @unwritten
}

CASE(unwritten)
{
    int *p = fresh(100), *out = zeros(1);
    if (!bug)
        set_bytes<<<400, 1>>>((unsigned char *)p);
    sum<<<1, 1>>>(p, 100, out), finish();
}

__global__ void insist(int i) { assert(i == 0); } // @asserts
CASE(asserts) { insist<<<1, 1>>>(bug), finish(); }

// The cases from here on are for what a real GPU makes hard without precheck.
__global__ void poke(int *p, long i) { p[i] = 1; }
__global__ void poke_and_tell(int *p, long i, volatile int *done) { p[i] = 1, *done = 1; }

// Another stream's wait comes between the kernel's end and the release of its writes.
CASE(still_cached)
{
    int *p = zeros(100);
    volatile int *done = pinned();
    hipStream_t idle = new_stream(), busy = new_stream();
    poke<<<1, 1, 0, idle>>>(zeros(1), 0);
    poke<<<1, 1, 0, busy>>>(p, 0);
    finish();
    poke_and_tell<<<1, 1, 0, busy>>>(p, 99 + bug, done);
    while (!*done)
        usleep(100);
    usleep(20000);
    OK(hipStreamSynchronize(idle));
    puts("waited for the other stream");
    OK(hipStreamSynchronize(busy)); // @still_cached
}

// A freed pointer is passed and not used, while a rightful write to it has yet to leave the GPU's cache.
__global__ void ignore(int *) {}
CASE(cached_before_free)
{
    int *p;
    hipStream_t stream = new_stream();
    OK(hipMallocAsync((void **)&p, 400, stream));
    poke<<<1, 1, 0, stream>>>(p, 0);
    OK(hipFreeAsync(p, stream));
    ignore<<<1, 1, 0, stream>>>(p), finish();
}

CASE(deep_in_redzone)
{
    int *p = zeros(100), *other = zeros(1);
    poke<<<1, 1>>>(p, 600 * bug); // @deep_in_redzone
    for (int i = 0; i < 100; i++)
        finish(), peek<<<1, 1>>>(other, other);
    finish();
    OK(hipFree(p));
}

CASE(garbage) { poke<<<1, 1>>>(bug ? (int *)0xdeadbeefdeadbee0 : zeros(1), 0), finish(); } // @garbage

CASE(launch_and_wait)
{
    int *from = zeros(1024), *to = zeros(1024);
    for (int i = atoi(case_arguments[0]); i > 0; i--)
        peek<<<1, 1>>>(from, to), finish();
}

CASE(small_buffers)
{
    size_t before, after, total;
    OK(hipMemGetInfo(&before, &total));
    for (int i = 0; i < 1000; i++)
        fresh(100);
    OK(hipMemGetInfo(&after, &total));
    printf("they take %zu MiB\n", (before - after) / MiB);
}

int main(int argc, char **argv) { return run_cases(argc, argv); }
