// Missing waits between streams, copies and the host, and the ways in which correct programs order them.
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>
#include <hsasan.h>

#include <atomic>
#include <fcntl.h>
#include <mutex>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#include "cases.h"

enum { N = 4096, BYTES = N * sizeof(int), TABLE = 64 * N };

__device__ int factor;
__managed__ int tally;

__global__ void set(int *to, int value) { to[blockIdx.x * 256 + threadIdx.x] = value; } // @store
__global__ void add(int *to, const int *from, int value)
{
    int loaded = from[blockIdx.x * 256 + threadIdx.x]; // @load
    to[blockIdx.x * 256 + threadIdx.x] = loaded + value;
}
__global__ void move(char *to, const char *from, int stride) { to[threadIdx.x * stride] = from[threadIdx.x * stride] + 1; }
// It reads the even elements of a table, in no order.
__global__ void look_up(int *to, const int *table)
{
    unsigned i = blockIdx.x * 256 + threadIdx.x;
    to[i] = table[(i * i * 2654435761u >> 9) % (TABLE / 2) * 2];
}
__global__ void scale(int *to) { to[threadIdx.x] *= factor; }
__global__ void count(int *counter) { atomicAdd(counter, 1); }
__global__ void count_in_variable() { atomicAdd(&tally, 1); }
__global__ void raise_flag(int *flag) { __threadfence_system(); __atomic_store_n(flag, 1, __ATOMIC_RELAXED); }
__global__ void store_plainly(int *flag) { *flag = 1; }
__global__ void await_flag(int *flag) { while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) {} }
__global__ void await_volatile(volatile int *flag) { while (!*flag) {} }
__global__ void through(int **where) { (*where)[threadIdx.x] = 1; }
__global__ void produce(int *data, int *flag)
{
    data[threadIdx.x] = 7;
    __threadfence_system();
    __syncthreads();
    if (threadIdx.x == 0)
        atomicExch(flag, 1);
}
__global__ void consume(int *data, int *flag, bool waits)
{
    while (waits && threadIdx.x == 0 && !atomicAdd(flag, 0)) {}
    __syncthreads();
    data[256 + threadIdx.x] = data[threadIdx.x];
}

#define SET(stream, to, value) set<<<N / 256, 256, 0, stream>>>(to, value)
#define ADD(stream, to, from, value) add<<<N / 256, 256, 0, stream>>>(to, from, value)
#define UNLESS_BUG(call) OK(bug ? hipSuccess : (call))

static hipStream_t first, second, blocking;
static hipEvent_t event;
static int *a, *b, *c, *pinned, *flags, *host_flags;
static volatile int sink;

static hipStream_t new_stream(unsigned kind = hipStreamNonBlocking)
{
    hipStream_t stream;
    OK(hipStreamCreateWithFlags(&stream, kind));
    return stream;
}

static hipError_t order(hipStream_t before, hipStream_t after)
{
    OK(hipEventRecord(event, before));
    return hipStreamWaitEvent(after, event, 0);
}

// Each case ends with this.
static void settle()
{
    OK(hipDeviceSynchronize());
    OK(hipMemset(flags, 0, BYTES));
    OK(hipDeviceSynchronize());
    memset(host_flags, 0, BYTES);
}

template <typename Work> static hipGraph_t graph_of(hipStream_t stream, Work work)
{
    hipGraph_t graph;
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    work();
    OK(hipStreamEndCapture(stream, &graph));
    return graph;
}

static hipGraphExec_t instantiate(hipGraph_t graph)
{
    hipGraphExec_t executable;
    OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    return executable;
}

template <typename Work> static hipGraphExec_t capture(hipStream_t stream, Work work)
{
    hipGraph_t graph = graph_of(stream, work);
    hipGraphExec_t executable = instantiate(graph);
    OK(hipGraphDestroy(graph));
    return executable;
}

CASE(kernels)
{
    SET(first, a, 1); // @kernels_first
    UNLESS_BUG(order(first, second));
    ADD(second, b, a, 1); // @kernels_launched
    settle();
}

CASE(lookups)
{
    int *table, *found;
    OK(hipMalloc(&table, TABLE * sizeof(int)) || hipMalloc(&found, TABLE * sizeof(int)));
    OK(hipMemset(table, 0, TABLE * sizeof(int)) || hipDeviceSynchronize());
    for (int launch = 0; launch < 40; launch++) // more than are kept as they were recorded
        look_up<<<TABLE / 256, 256, 0, first>>>(found, table);
    look_up<<<TABLE / 256, 256, 0, first>>>(found, table + 1);
    OK(hipStreamSynchronize(first));
    look_up<<<TABLE / 256, 256, 0, first>>>(found, table);
    unsigned late = TABLE - 9999, read = (late * late * 2654435761u >> 9) % (TABLE / 2) * 2;
    OK(hipMemsetAsync(table + read + !bug, 0, sizeof(int), second)); // @lookups
    settle();
    OK(hipFree(table) || hipFree(found));
}

CASE(recorded_too_soon)
{
    if (bug)
        OK(hipEventRecord(event, first));
    ADD(first, b, a, 1);
    UNLESS_BUG(hipEventRecord(event, first));
    OK(hipStreamWaitEvent(second, event, 0));
    OK(hipMemsetAsync(a, 0, BYTES, second)); // @recorded_too_soon
    settle();
}

CASE(copies)
{
    OK(hipMemcpyAsync(a, b, BYTES, hipMemcpyDeviceToDevice, first)); // @copies_first
    UNLESS_BUG(hipStreamSynchronize(first));
    OK(hipMemcpyAsync(c, a + N - 1, 4, hipMemcpyDeviceToDevice, second)); // @copies
    settle();
}

CASE(null_stream)
{
    static int result[N];
    SET(bug ? first : blocking, a, 2);
    OK(hipMemcpy(result, a, BYTES, hipMemcpyDeviceToHost)); // @null_stream
    settle();
}

CASE(per_thread)
{
    SET(hipStreamPerThread, a, 2);
    OK(hipMemsetAsync(a, 0, 4, bug ? blocking : nullptr)); // @per_thread
    settle();
}

CASE(interleaved)
{
    move<<<1, 64, 0, first>>>((char *)a, (char *)b, 2);
    move<<<1, 64, 0, second>>>((char *)a + 1, (char *)b, 2);
    OK(hipMemset2DAsync(c, 64, 0, 32, 8, first));
    OK(hipMemset2DAsync(c + 8 - bug, 64, 0, 32, 8, second)); // @interleaved
    settle();
}

CASE(symbol)
{
    scale<<<1, 64, 0, first>>>(a);
    UNLESS_BUG(order(first, second));
    OK(hipMemcpyToSymbolAsync(HIP_SYMBOL(factor), pinned, 4, 0, hipMemcpyHostToDevice, second)); // @symbol
    settle();
}

CASE(atomics)
{
    count<<<1, 64, 0, first>>>(flags);
    count<<<1, 64, 0, second>>>(flags);
    if (bug)
        OK(hipMemsetAsync(flags, 0, 4, first)); // @atomics
    settle();
}

CASE(kernel_flags)
{
    consume<<<1, 256, 0, second>>>(a, flags, !bug);
    produce<<<1, 256, 0, first>>>(a, flags); // @kernel_flags_launched
    settle();
}

CASE(values)
{
    if (bug)
        OK(hipStreamWriteValue32(first, host_flags, 1, 0));
    OK(hipStreamWaitValue32(second, host_flags, 1, hipStreamWaitValueEq, ~0u));
    ADD(second, b, a, 1);
    OK(hipMemsetAsync(a, 0, BYTES, first)); // @values
    UNLESS_BUG(hipStreamWriteValue32(first, host_flags, 1, 0));
    settle();
}

CASE(threads)
{
    std::mutex lock;
    auto work = [&](hipStream_t stream) {
        std::lock_guard<std::mutex> held(lock);
        OK(hipMemsetAsync(a, 0, BYTES, stream)); // @threads
        UNLESS_BUG(hipStreamSynchronize(stream));
    };
    std::thread one(work, first), other(work, second);
    one.join(), other.join();
    settle();
}

CASE(unlocked_threads)
{
    std::mutex lock;
    auto work = [&](hipStream_t stream) {
        std::unique_lock<std::mutex> held(lock);
        if (bug)
            held.unlock();
        SET(stream, a, 1);
        OK(hipStreamSynchronize(stream));
    };
    std::thread one(work, first), other(work, second);
    one.join(), other.join();
    settle();
}

CASE(devices)
{
    OK(hipSetDevice(1));
    hipStream_t remote = new_stream(0);
    int *there;
    OK(hipMalloc(&there, BYTES));
    SET(remote, there, 1);
    if (bug)
        OK(hipSetDevice(0));
    OK(hipDeviceSynchronize());
    OK(hipSetDevice(0));
    OK(hipMemcpyPeerAsync(a, 0, there, 1, BYTES, nullptr)); // @devices
    OK(hipStreamSynchronize(remote));
    settle();
}

// HIP hands a copy of another device's memory to the null stream of that device.
CASE(foreign_memory)
{
    static int result[N];
    int *there;
    OK(hipSetDevice(1));
    OK(hipMalloc(&there, BYTES));
    OK(hipSetDevice(0));
    OK(hipMemcpyAsync(there, pinned, BYTES, hipMemcpyHostToDevice, first));
    OK(hipSetDevice(1));
    SET(nullptr, there, 7);
    if (bug) {
        OK(hipDeviceSynchronize());
        SET(new_stream(), there, 7);
    }
    OK(hipSetDevice(0));
    OK(hipMemcpy(result, there, BYTES, hipMemcpyDeviceToHost)); // @foreign_memory
    CHECK(result[N - 1] == 7);
    OK(hipFree(there));
    settle();
}

// What another process does: it waits for the event whose handle it reads, and then ends.
CASE(await_handle)
{
    hipIpcEventHandle_t handle;
    hipEvent_t shared;
    CHECK(read(STDIN_FILENO, &handle, sizeof handle) == sizeof handle);
    OK(hipIpcOpenEventHandle(&shared, handle) || hipEventSynchronize(shared) || hipEventDestroy(shared));
}

CASE(shared_event)
{
    hipIpcEventHandle_t handle;
    hipEvent_t shared;
    OK(hipEventCreateWithFlags(&shared, hipEventInterprocess | hipEventDisableTiming));
    if (!bug)
        SET(first, a, 1);
    OK(hipEventRecord(shared, first));
    if (bug)
        SET(first, a, 1);
    OK(hipIpcGetEventHandle(&handle, shared));
    FILE *other = popen("/proc/$PPID/exe await_handle >/dev/null", "w");
    CHECK(other && fwrite(&handle, sizeof handle, 1, other) == 1 && pclose(other) == 0);
    OK(hipMemsetAsync(a, 0, BYTES, second)); // @shared_event
    settle();
    OK(hipEventDestroy(shared));
}

CASE(free_async)
{
    int *buffer;
    OK(hipMallocAsync((void **)&buffer, BYTES, first)); // @free_async_allocated
    OK(order(first, second));
    SET(second, buffer, 1);
    UNLESS_BUG(order(second, first));
    OK(hipFreeAsync(buffer, first)); // @free_async
    settle();
}

CASE(malloc_async)
{
    int *buffer;
    OK(hipMallocAsync((void **)&buffer, BYTES, first)); // @malloc_async_allocated
    UNLESS_BUG(order(first, second));
    OK(hipMemsetAsync(buffer, 0, BYTES, second)); // @malloc_async
    OK(hipStreamSynchronize(second));
    OK(hipFreeAsync(buffer, first));
    settle();
}

CASE(unmap)
{
    hipMemAllocationProp properties = {};
    properties.type = hipMemAllocationTypePinned, properties.location.type = hipMemLocationTypeDevice;
    hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
    hipMemGenericAllocationHandle_t pages;
    void *range;
    OK(hipMemAddressReserve(&range, 2 * MiB, 0, nullptr, 0));
    OK(hipMemCreate(&pages, 2 * MiB, &properties, 0));
    OK(hipMemMap(range, 2 * MiB, 0, pages, 0));
    OK(hipMemSetAccess(range, 2 * MiB, &access, 1));
    SET(first, (int *)range, 1);
    UNLESS_BUG(hipStreamSynchronize(first));
    OK(hipMemUnmap(range, 2 * MiB)); // @unmap
    settle();
}

CASE(pool_free)
{
    hsasan_pool_create(pinned, BYTES);
    hsasan_pool_alloc(pinned, 256);
    OK(hipMemcpyAsync(a, pinned, 256, hipMemcpyHostToDevice, first));
    UNLESS_BUG(hipStreamSynchronize(first));
    hsasan_pool_free(pinned); // @pool_free
    settle();
    hsasan_pool_destroy(pinned);
}

// A pool may rely on the order of a stream, as long as a piece stays on that.
CASE(pool_reuse)
{
    hsasan_pool_create(a, BYTES);
    for (hipStream_t stream : {first, first, bug ? second : first}) {
        hsasan_pool_alloc(a, BYTES);
        OK(hipMemsetAsync(a, 0, BYTES, stream)); // @pool_reuse
        hsasan_pool_free(a);
    }
    settle();
    hsasan_pool_destroy(a);
}

CASE(graph_branches)
{
    hipGraphExec_t graph = capture(first, [] {
        OK(order(first, second));
        SET(first, a, 1);
        SET(second, b, 1);
        UNLESS_BUG(order(first, second));
        OK(hipMemcpyAsync(c, a, BYTES, hipMemcpyDeviceToDevice, second)); // @graph_branches
        OK(order(second, first));
        ADD(first, a, c, 1);
    });
    for (int i = 0; i < 3; i++)
        OK(hipGraphLaunch(graph, blocking));
    settle();
}

CASE(graph_and_stream)
{
    hipGraphExec_t graph = capture(first, [] { SET(first, a, 1); });
    OK(hipGraphLaunch(graph, first)); // @graph_and_stream_first
    UNLESS_BUG(order(first, second));
    OK(hipMemsetAsync(a, 0, 4, second)); // @graph_and_stream
    settle();
}

static hipGraph_t copying_to(int *to)
{
    return graph_of(first, [=] {
        SET(first, c, 1);
        OK(hipMemcpyAsync(to, c, BYTES, hipMemcpyDeviceToDevice, first));
    });
}

static hipGraphNode_t copy_in(hipGraph_t graph)
{
    hipGraphNode_t nodes[2];
    size_t count = 2;
    OK(hipGraphGetNodes(graph, nodes, &count));
    return nodes[1];
}

static void update(hipGraphExec_t executable, hipGraph_t from)
{
    hipGraphNode_t refused;
    hipGraphExecUpdateResult result;
    OK(hipGraphExecUpdate(executable, from, &refused, &result) || hipGraphDestroy(from));
}

CASE(graph_updated)
{
    hipGraph_t graph = copying_to(a);
    hipGraphExec_t executable = instantiate(graph);
    update(executable, copying_to(bug ? b : a));
    OK(hipGraphExecMemcpyNodeSetParams1D(executable, copy_in(graph), bug ? a : b, c, BYTES, hipMemcpyDeviceToDevice));
    OK(hipGraphLaunch(executable, first));
    OK(hipMemsetAsync(a, 0, BYTES, second)); // @graph_updated
    settle();
}

CASE(node_disabled)
{
    hipGraph_t graph = copying_to(b);
    hipGraphExec_t executable = instantiate(graph);
    OK(hipGraphNodeSetEnabled(executable, copy_in(graph), 0));
    update(executable, copying_to(a));
    if (bug)
        OK(hipGraphNodeSetEnabled(executable, copy_in(graph), 1));
    OK(hipGraphLaunch(executable, first));
    OK(hipMemsetAsync(a, 0, BYTES, second)); // @node_disabled
    settle();
}

CASE(child_graph)
{
    hipGraph_t graph, clone;
    hipGraphNode_t earlier, later;
    OK(hipGraphCreate(&graph, 0));
    OK(hipGraphAddChildGraphNode(&earlier, graph, nullptr, 0, copying_to(b)));
    OK(hipGraphAddChildGraphNode(&later, graph, &earlier, 1, copying_to(bug ? b : a)));
    OK(hipGraphClone(&clone, graph) || hipGraphNodeFindInClone(&later, later, clone));
    hipGraphExec_t executable = instantiate(clone);
    OK(hipGraphExecChildGraphNodeSetParams(executable, later, copying_to(bug ? a : b)));
    OK(hipGraphLaunch(executable, first));
    OK(hipMemsetAsync(a, 0, BYTES, second)); // @child_graph
    settle();
}

CASE(replay_after_free)
{
    int *buffer;
    OK(hipMalloc(&buffer, BYTES)); // @replay_after_free_allocated
    hipGraphExec_t graph = capture(first, [&] {
        OK(hipMemcpyAsync(a, buffer, BYTES, hipMemcpyDeviceToDevice, first)); // @node
    });
    OK(hipGraphLaunch(graph, first));
    if (bug)
        OK(hipFree(buffer));            // @replay_after_free_freed
    TRY(hipGraphLaunch(graph, first)); // @replay_after_free
    settle();
}

CASE(read_too_soon)
{
    OK(hipMemcpyAsync(pinned, a, BYTES, hipMemcpyDeviceToHost, first)); // @read_too_soon_first
    UNLESS_BUG(hipStreamSynchronize(first));
    sink = pinned[N - 1]; // @read_too_soon
    settle();
}

CASE(word_read_too_soon)
{
    for (int round = 0; round < 3; round++) {
        OK(hipMemcpyAsync(pinned + 5, a, 4, hipMemcpyDeviceToHost, first));
        UNLESS_BUG(hipStreamSynchronize(first));
        if (pinned[5] == 12345) // @word_read_too_soon
            sink++;
        OK(hipStreamSynchronize(first));
    }
    settle();
}

CASE(source_changed)
{
    OK(hipMemcpyAsync(a, pinned, BYTES, hipMemcpyHostToDevice, first));
    OK(hipEventRecord(event, first));
    sink = pinned[0];
    UNLESS_BUG(hipEventSynchronize(event));
    pinned[100] = 1; // @source_changed
    settle();
}

CASE(registered)
{
    int *own = (int *)aligned_alloc(4096, BYTES);
    own[1] = 5;
    OK(hipHostRegister(own, BYTES, 0));
    OK(hipMemcpyAsync(own + 2, a, BYTES - 8, hipMemcpyDeviceToHost, first));
    UNLESS_BUG(hipStreamSynchronize(first));
    sink = own[N / 2]; // @registered
    OK(hipHostUnregister(own));
    CHECK(own[1] == 5);
    free(own);
    settle();
}

CASE(registered_block)
{
    int *own = (int *)calloc(64, MiB); // which malloc always maps on its own
    OK(hipHostRegister(own, MiB, 0));
    OK(hipMemcpyAsync(a, own, BYTES, hipMemcpyHostToDevice, first));
    UNLESS_BUG(hipStreamSynchronize(first));
    own[0] = 3; // @registered_block
    OK(hipHostUnregister(own));
    CHECK(*(own = (int *)realloc(own, 128 * MiB)) == 3);
    free(own);
    settle();
}

CASE(managed)
{
    int *shared;
    OK(hipMallocManaged(&shared, 2 * BYTES)); // @managed_allocated
    SET(first, shared, 3);
    shared[N] = 4;
    UNLESS_BUG(hipStreamSynchronize(first));
    sink = shared[7]; // @managed
    settle();
    CHECK(shared[7] + shared[N] == 7);
    OK(hipFree(shared));
}

CASE(managed_pointers)
{
    int **outer;
    OK(hipMallocManaged(&outer, 8));
    OK(hipMallocManaged(outer, BYTES));
    int *inner = *outer;
    through<<<1, 64, 0, first>>>(outer);
    UNLESS_BUG(hipStreamSynchronize(first));
    inner[3] = 2; // @managed_pointers
    settle();
    OK(hipFree(inner) || hipFree(outer));
}

CASE(managed_variable)
{
    count_in_variable<<<1, 64, 0, first>>>();
    UNLESS_BUG(hipStreamSynchronize(first));
    sink = tally; // @managed_variable
    settle();
}

CASE(written_to_a_file)
{
    int file = open("/dev/null", O_WRONLY);
    OK(hipMemcpyAsync(pinned, a, BYTES, hipMemcpyDeviceToHost, first));
    UNLESS_BUG(hipStreamSynchronize(first));
    CHECK(write(file, pinned, BYTES) == BYTES); // @written_to_a_file
    close(file);
    settle();
}

// The rest are correct.

template <typename Wait> static void after(Wait wait)
{
    SET(first, a, 1);
    OK(hipMemcpyAsync(pinned, a, BYTES, hipMemcpyDeviceToHost, first));
    wait();
    CHECK(pinned[N - 1] == 1);
    ADD(second, a, a, 1);
    settle();
}

CASE(waits)
{
    after([] { while (hipStreamQuery(first) != hipSuccess) {} });
    after([] { OK(hipEventRecord(event, first)); while (hipEventQuery(event) != hipSuccess) {} });
    after([] { int word; OK(hipMemcpyWithStream(&word, b, 4, hipMemcpyDeviceToHost, first)); });
    after([] { int word; OK(hipMemcpyAsync(&word, b, 4, hipMemcpyDeviceToHost, first)); });
    after([] { OK(order(first, blocking)); OK(hipStreamSynchronize(nullptr)); });
    after([] { void *other; OK(hipMalloc(&other, 4)); OK(hipFree(other)); });
    after([] { OK(hipStreamSynchronize(first)); OK(hipStreamDestroy(first)); first = new_stream(); });
    after([] { std::thread([] { OK(hipStreamSynchronize(first)); }).join(); });
    after([] {
        hipExtLaunchKernelGGL(set, 1, 256, 0, first, nullptr, event, 0, c, 1);
        OK(hipEventSynchronize(event));
    });
    after([] {
        static std::atomic<bool> called;
        OK(hipLaunchHostFunc(first, [](void *) { called = pinned[0] == 1; }, nullptr));
        while (!called)
            usleep(100);
    });
}

CASE(polling)
{
    volatile int *flag = host_flags;
    after([=] { raise_flag<<<1, 1, 0, first>>>(host_flags); while (!*flag) {} });
    after([=] { store_plainly<<<1, 1, 0, first>>>(host_flags); usleep(20000); while (!*flag) usleep(10); });
    after([=] { count<<<1, 64, 0, first>>>(host_flags); while (((std::atomic<int> *)host_flags)->load() < 64) std::this_thread::yield(); });
    after([=] { OK(hipMemcpyAsync(host_flags, a, 4, hipMemcpyDeviceToHost, first)); while (!*flag) {} });
    after([=] { OK(hipStreamWriteValue32(first, host_flags, 1, 0)); sink = flag[1]; while (!*flag) {} });
    after([] {
        raise_flag<<<1, 1, 0, first>>>(flags);
        for (int raised = 0; !raised;)
            OK(hipMemcpyWithStream(&raised, flags, 4, hipMemcpyDeviceToHost, second));
    });
}

CASE(handovers)
{
    await_flag<<<1, 1, 0, second>>>(flags);
    ADD(second, b, a, 1);
    SET(first, a, 1);
    raise_flag<<<1, 1, 0, first>>>(flags);
    settle();

    await_volatile<<<1, 1, 0, second>>>(host_flags);
    ADD(second, b, pinned, 1);
    SET(first, b, 1);
    OK(hipStreamSynchronize(first));
    pinned[0] = 5;
    *(volatile int *)host_flags = 1;
    settle();

    OK(hipLaunchHostFunc(first, [](void *) { pinned[0] = 6; }, nullptr));
    OK(hipMemcpyAsync(a, pinned, BYTES, hipMemcpyHostToDevice, first));
    settle();
}

CASE(neighbours)
{
    int zeros = open("/dev/zero", O_RDWR), *beside = pinned + 16;
    FILE *file = fdopen(dup(zeros), "r+");
    setvbuf(file, nullptr, _IONBF, 0);
    iovec part = {beside, 64};
    for (int way = 0; way < 9; way++) {
        OK(hipMemcpyAsync(pinned, a, 64, hipMemcpyDeviceToHost, first));
        switch (way) {
        case 0: *beside += 1; break;
        case 1: CHECK(read(zeros, beside, 64) == 64); break;
        case 2: CHECK(pwrite(zeros, beside, 64, 0) == 64); break;
        case 3: CHECK(readv(zeros, &part, 1) == 64); break;
        case 4: CHECK(fread(beside, 64, 1, file) == 1); break;
        case 5: CHECK(syscall(SYS_read, zeros, beside, 64) == 64); break;
        case 6: OK(hipMemcpy(beside, &part, 8, hipMemcpyHostToHost)); break;
        case 7: OK(hipMalloc((void **)beside, 4)); break;
        case 8:
            std::thread([=] {
                sigset_t all;
                sigfillset(&all);
                pthread_sigmask(SIG_SETMASK, &all, nullptr);
                *beside = 1;
            }).join();
        }
        OK(hipStreamSynchronize(first));
    }
    settle();
}

CASE(forked)
{
    int *own = (int *)aligned_alloc(4096, BYTES), status;
    own[0] = 1;
    OK(hipHostRegister(own, BYTES, 0));
    OK(hipMemcpyAsync(a, own, BYTES, hipMemcpyHostToDevice, first));
    if (fork() == 0)
        _exit(own[0]++);
    CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 1 && own[0] == 1);
    OK(hipHostUnregister(own));
    settle();
}

// HIP's pool orders the owners of a buffer itself.
CASE(pools)
{
    for (int round = 0; round < 16; round++) {
        hipStream_t stream = round % 2 ? first : second;
        int *buffer;
        OK(hipMallocAsync((void **)&buffer, BYTES, stream));
        SET(stream, buffer, round);
        OK(hipFreeAsync(buffer, stream));
        usleep(round % 4 * 500);
    }
    settle();
}

template <typename Hold> static void use_before_held_free(Hold hold)
{
    int *buffer;
    OK(hipMallocAsync((void **)&buffer, BYTES, first));
    OK(hipStreamSynchronize(first));
    hold();
    OK(hipFreeAsync(buffer, first));
    SET(second, buffer, 1);
    OK(hipMemsetAsync(buffer, 0, BYTES, second));
    raise_flag<<<1, 1, 0, second>>>(host_flags);
    settle();
}

CASE(held_frees)
{
    use_before_held_free([] { await_flag<<<1, 1, 0, first>>>(host_flags); });
    use_before_held_free([] {
        hipGraph_t graph;
        hipGraphNode_t node;
        hipGraphExec_t executable;
        hipHostNodeParams wait = {[](void *) { while (!*(volatile int *)host_flags) usleep(100); }, nullptr};
        OK(hipGraphCreate(&graph, 0) || hipGraphAddHostNode(&node, graph, nullptr, 0, &wait));
        OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0) || hipGraphLaunch(executable, first));
    });
}

// Runs the lines of standard input, each a letter, a stream or an event, and three numbers. Addresses count bytes
// of one device buffer, and then of one pinned buffer.
CASE(script)
{
    hipStream_t streams[] = {nullptr, blocking, hipStreamPerThread, first, second, new_stream()};
    hipEvent_t events[8];
    for (hipEvent_t &e : events)
        OK(hipEventCreateWithFlags(&e, hipEventDisableTiming));
    auto at = [](int address) { return address < BYTES ? (char *)a + address : (char *)pinned + address - BYTES; };
    char verb;
    for (int s, x, y, z; scanf(" %c %d %d %d %d", &verb, &s, &x, &y, &z) == 5;) {
        switch (verb) {
        case 'k': move<<<1, 64, 0, streams[s]>>>(at(x), at(y), z); break;
        case 'c': OK(hipMemcpyAsync(at(x), at(y), z, hipMemcpyDefault, streams[s])); break;
        case 'f': OK(hipMemsetAsync(at(x), 0, z, streams[s])); break;
        case 'r': OK(hipEventRecord(events[x], streams[s])); break;
        case 'w': OK(hipStreamWaitEvent(streams[s], events[x], 0)); break;
        case 'e': OK(hipEventSynchronize(events[x])); break;
        case 's': OK(hipStreamSynchronize(streams[s])); break;
        case 'd': OK(hipDeviceSynchronize()); break;
        case 'h': *(volatile char *)at(x) = 1; break;
        default: CHECK(false);
        }
    }
    settle();
}

int main(int argc, char **argv)
{
    first = new_stream(), second = new_stream(), blocking = new_stream(0);
    OK(hipEventCreate(&event));
    for (int **buffer : {&a, &b, &c, &flags}) {
        OK(hipMalloc(buffer, BYTES)); // @buffers
        OK(hipMemset(*buffer, 0, BYTES));
    }
    OK(hipHostMalloc(&pinned, BYTES) || hipHostMalloc(&host_flags, BYTES));
    memset(pinned, 0, BYTES);
    settle();
    return run_cases(argc, argv);
}
