// The parts of HIP that lean on the driver.
#include <hip/hip_runtime.h>
// The order matters: this header needs the one above.
#include <hip/hip_cooperative_groups.h>
#include <unistd.h>

#include <numeric>
#include <thread>

#include "device_array.h"

enum { N = 1000 };

__global__ void add(int *values, int amount)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < N)
        values[i] += amount;
}

static void launch_add(int *values, int amount, hipStream_t stream = nullptr) { add<<<4, 256, 0, stream>>>(values, amount); }

static bool all_equal(const int *values, int expected) { return std::vector<int>(values, values + N) == std::vector<int>(N, expected); }

static bool all_equal(const DeviceArray<int> &values, int expected) { return all_equal(values.read().data(), expected); }

// The sizes cross HIP's limits between copying on the CPU, staging and pinning.
static void copies()
{
    for (int size : {1, 100, 4097, 70001, 5 << 20}) {
        auto bytes = tabulate<char>(size, [](int i) { return i * 7 + i / 251; });
        DeviceArray<char> first(bytes), second(size);
        OK(hipMemcpy(second.get(), first.get(), size, hipMemcpyDeviceToDevice));
        OK(hipMemset(second.get() + size / 2, 9, size - size / 2));
        std::fill(bytes.begin() + size / 2, bytes.end(), 9);
        CHECK(second.read() == bytes);
    }
}

static void rectangles()
{
    char *pinned, *pitched, back[5][12] = {};
    size_t pitch;
    OK(hipHostMalloc(&pinned, 5 * 32));
    std::iota(pinned, pinned + 5 * 32, 0);
    OK(hipMallocPitch((void **)&pitched, &pitch, 12, 5));
    OK(hipMemcpy2D(pitched, pitch, pinned, 32, 12, 5, hipMemcpyHostToDevice));
    OK(hipMemset2D(pitched + 4, pitch, 1, 4, 5));
    OK(hipMemcpy2D(back, 12, pitched, pitch, 12, 5, hipMemcpyDeviceToHost));
    for (int i = 0; i < 5 * 12; i++)
        CHECK(back[i / 12][i % 12] == (i % 12 / 4 == 1 ? 1 : pinned[i / 12 * 32 + i % 12]));
    OK(hipFree(pitched));
    OK(hipHostFree(pinned));
}

static void host_memory()
{
    std::vector<int> registered(N, 1);
    int *alias, *pinned;
    OK(hipHostRegister(registered.data(), N * sizeof(int), hipHostRegisterMapped));
    OK(hipHostGetDevicePointer((void **)&alias, registered.data(), 0));
    OK(hipHostMalloc(&pinned, N * sizeof(int)));
    std::fill(pinned, pinned + N, 5);
    launch_add(alias, 2);
    launch_add(pinned, 2);
    OK(hipDeviceSynchronize());
    CHECK(all_equal(registered.data(), 3) && all_equal(pinned, 7));
    OK(hipHostUnregister(registered.data()));
    OK(hipHostFree(pinned));
}

static void managed()
{
    int *values;
    OK(hipMallocManaged(&values, N * sizeof(int)));
    std::fill(values, values + N, 1);
    OK(hipMemAdvise(values, N * sizeof(int), hipMemAdviseSetPreferredLocation, 0));
    OK(hipMemPrefetchAsync(values, N * sizeof(int), 0));
    launch_add(values, 4);
    OK(hipMemPrefetchAsync(values, N * sizeof(int), hipCpuDeviceId));
    OK(hipDeviceSynchronize());
    CHECK(all_equal(values, 5));
    OK(hipFree(values));
}

static void managed_attributes()
{
    int *values, answer = -5;
    OK(hipMallocManaged(&values, 8192));
    OK(hipMemAdvise(values, 4096, hipMemAdviseSetReadMostly, 0));
    OK(hipMemRangeGetAttribute(&answer, sizeof answer, hipMemRangeAttributeReadMostly, values, 4096));
    CHECK(answer == 1);
    OK(hipMemRangeGetAttribute(&answer, sizeof answer, hipMemRangeAttributeReadMostly, values, 8192));
    CHECK(answer == 0);
    OK(hipMemPrefetchAsync(values, 8192, 0));
    OK(hipDeviceSynchronize());
    answer = -5;
    OK(hipMemRangeGetAttribute(&answer, sizeof answer, hipMemRangeAttributeLastPrefetchLocation, values, 8192));
    CHECK(answer == 0);
    OK(hipFree(values));
}

static void pageable()
{
    static int global[N];
    int on_stack[N] = {};
    std::vector<int> on_heap(N);
    for (int *values : {global, on_stack, on_heap.data()}) {
        launch_add(values, 6);
        OK(hipDeviceSynchronize());
        CHECK(all_equal(values, 6));
    }
}

static void stream_ordered()
{
    hipStream_t stream;
    OK(hipStreamCreate(&stream));
    for (int round = 1; round <= 3; round++) {
        int *values, back[N];
        OK(hipMallocAsync((void **)&values, sizeof back, stream));
        OK(hipMemsetAsync(values, 0, sizeof back, stream));
        launch_add(values, round, stream);
        OK(hipMemcpyAsync(back, values, sizeof back, hipMemcpyDeviceToHost, stream));
        OK(hipFreeAsync(values, stream));
        OK(hipStreamSynchronize(stream));
        CHECK(all_equal(back, round));
    } // Once a pool holds freed memory, HIP 5.2.3 loops for ever in destroying any stream.
}

__global__ void await(volatile int *flag)
{
    while (!*flag)
        ;
}

__global__ void release(volatile int *flag) { *flag = 1; }

static void events()
{
    DeviceArray<int> values(N);
    hipStream_t first, second;
    hipEvent_t start, end;
    int *flag;
    float milliseconds;
    OK(hipHostMalloc(&flag, sizeof *flag, hipHostMallocCoherent));
    *flag = 0;
    OK(hipStreamCreate(&first) || hipStreamCreate(&second) || hipEventCreate(&start) || hipEventCreate(&end));
    OK(hipEventRecord(start, first) || hipEventSynchronize(start));
    await<<<1, 1, 0, first>>>(flag);
    OK(hipEventRecord(end, first) || hipStreamWaitEvent(second, end, 0));
    launch_add(values.get(), 1, second);
    usleep(20000);
    CHECK(hipEventQuery(end) == hipErrorNotReady && hipStreamQuery(second) == hipErrorNotReady);
    (void)hipGetLastError();
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    OK(hipStreamSynchronize(second) || hipEventSynchronize(end) || hipEventElapsedTime(&milliseconds, start, end));
    CHECK(milliseconds >= 19 && milliseconds < 120000 && all_equal(values, 1));
    OK(hipEventDestroy(start) || hipEventDestroy(end) || hipStreamDestroy(first) || hipStreamDestroy(second));
    OK(hipHostFree(flag));
}

static void concurrent_streams()
{
    DeviceArray<int> flag(1);
    hipStream_t first, second;
    OK(hipStreamCreate(&first) || hipStreamCreate(&second));
    await<<<1, 1, 0, first>>>(flag.get());
    release<<<1, 1, 0, second>>>(flag.get());
    OK(hipStreamSynchronize(first) || hipStreamDestroy(first) || hipStreamDestroy(second));
}

static void callbacks()
{
    hipStream_t stream;
    int *values;
    OK(hipStreamCreate(&stream) || hipHostMalloc(&values, N * sizeof(int)));
    std::fill(values, values + N, 0);
    for (int round = 0; round < 3; round++) {
        launch_add(values, 1, stream);
        OK(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void *p) { *(int *)p *= 10; }, values, 0));
    }
    OK(hipStreamSynchronize(stream));
    CHECK(values[0] == 1110 && values[1] == 3);
    OK(hipStreamDestroy(stream) || hipHostFree(values));
}

static void graphs()
{
    DeviceArray<int> values(N);
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t executable;
    OK(hipStreamCreate(&stream) || hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    launch_add(values.get(), 1, stream);
    launch_add(values.get(), 10, stream);
    OK(hipStreamEndCapture(stream, &graph) || hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    for (int round = 0; round < 3; round++)
        OK(hipGraphLaunch(executable, stream) || hipStreamSynchronize(stream));
    CHECK(all_equal(values, 33));
    OK(hipGraphExecDestroy(executable) || hipGraphDestroy(graph) || hipStreamDestroy(stream));
}

__global__ void rotate(int *values)
{
    auto grid = cooperative_groups::this_grid();
    for (int round = 0; round < 3; round++) {
        int next = values[(grid.thread_rank() + 64) % grid.size()];
        grid.sync();
        values[grid.thread_rank()] = next;
        grid.sync();
    }
}

static void cooperative()
{
    DeviceArray<int> values(tabulate<int>(512, [](int i) { return i; }));
    int *pointer = values.get();
    void *arguments[] = {&pointer};
    OK(hipLaunchCooperativeKernel((void *)rotate, 8, 64, arguments, 0, nullptr) || hipDeviceSynchronize());
    CHECK(values.read() == tabulate<int>(512, [](int i) { return (i + 192) % 512; }));
}

// More launches than a queue has slots, from several threads.
static void many_launches()
{
    std::thread threads[3];
    for (auto &thread : threads)
        thread = std::thread([] {
            DeviceArray<int> values(N);
            for (int i = 0; i < 6000; i++)
                add<<<1, 1>>>(values.get(), 1);
            CHECK(values.read()[0] == 6000);
        });
    for (auto &thread : threads)
        thread.join();
}

static void every_gpu()
{
    int count;
    OK(hipGetDeviceCount(&count));
    DeviceArray<int> home(N);
    for (int gpu = 1; gpu < count; gpu++) {
        OK(hipSetDevice(gpu));
        DeviceArray<int> away(N);
        OK(hipMemcpyPeer(away.get(), gpu, home.get(), 0, home.bytes()));
        launch_add(away.get(), 1);
        OK(hipDeviceSynchronize() || hipMemcpyPeer(home.get(), 0, away.get(), gpu, home.bytes()) || hipDeviceSynchronize());
    }
    OK(hipSetDevice(0));
    CHECK(all_equal(home, count - 1));
    printf("%d GPUs\n", count);
}

static void touch_peer(bool granted)
{
    DeviceArray<int> values(N);
    OK(hipDeviceSynchronize() || hipSetDevice(1));
    if (granted)
        OK(hipDeviceEnablePeerAccess(0, 0));
    launch_add(values.get(), 8);
    OK(hipDeviceSynchronize() || hipSetDevice(0));
    CHECK(all_equal(values, 8));
}

static void granted_peer() { touch_peer(true); }

static void ungranted_peer() { touch_peer(false); }

static void out_of_memory()
{
    size_t available, total;
    void *first, *second;
    OK(hipMemGetInfo(&available, &total) || hipMalloc(&first, total / 4 * 3));
    CHECK(hipMalloc(&second, total / 2) == hipErrorOutOfMemory);
    OK(hipFree(first) || hipMalloc(&second, total / 2) || hipFree(second));
    (void)hipGetLastError();
}

static void cpu_access()
{
    DeviceArray<int> values(std::vector<int>(N, 3));
    CHECK(*(volatile int *)values.get() == 3);
}

__global__ void give_up() { abort(); }

static void device_abort()
{
    give_up<<<1, 1>>>();
    OK(hipDeviceSynchronize());
}

static void quit_while_running()
{
    int *flag;
    OK(hipMalloc(&flag, sizeof *flag) || hipMemset(flag, 0, sizeof *flag));
    await<<<1, 1>>>(flag);
    usleep(10000);
    _exit(7);
}

int main(int, char **argv)
{
    const test_case cases[] = {
        CASE(copies), CASE(rectangles), CASE(host_memory), CASE(managed), CASE(managed_attributes), CASE(pageable),
        CASE(stream_ordered), CASE(events), CASE(concurrent_streams), CASE(callbacks), CASE(graphs),
        CASE(cooperative), CASE(many_launches), CASE(every_gpu), CASE(granted_peer), CASE(ungranted_peer),
        CASE(out_of_memory), CASE(cpu_access), CASE(device_abort), CASE(quit_while_running),
    };
    return RUN_CASES(cases, argv);
}
