// Correct programs that do much at once.
#include "cases.h"

#include <hip/hip_runtime.h>
#include <mutex>
#include <random>
#include <shared_mutex>
#include <signal.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

__global__ void add(int *p, int n, int amount)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        p[i] += amount;
}

// Two races in HIP itself are kept out. HIP 5.2's stream-ordered pool is not thread-safe. With two GPUs,
// hipHostFree frees its address once for each, and so frees what another thread has got there meanwhile.
static bool pool_is_safe()
{
    int version;
    OK(hipRuntimeGetVersion(&version));
    return version >= 60000000;
}
static std::shared_mutex host_free;

template <typename Allocate> static hipError_t allocating(Allocate allocate)
{
    std::shared_lock lock(host_free);
    return allocate();
}

static void one_round(std::mt19937 &random, hipStream_t stream)
{
    int n = 1 + random() % (1 << random() % 15), amount = random() % 100, kind = random() % 4 + !pool_is_safe(), *device;
    size_t size = n * sizeof(int);
    std::vector<int> host(n, 7);
    OK(allocating([&] {
        return kind == 0 ? hipMallocAsync((void **)&device, size, stream) : kind == 1 ? hipHostMalloc(&device, size) : hipMalloc(&device, size);
    }));
    OK(hipMemcpyAsync(device, host.data(), size, hipMemcpyDefault, stream));
    for (int i = 0; i < 3; i++)
        add<<<(n + 63) / 64, 64, 0, stream>>>(device, n, amount);
    OK(hipMemcpyAsync(host.data(), device, size, hipMemcpyDefault, stream));
    if (kind == 0)
        OK(hipFreeAsync(device, stream));
    OK(hipStreamSynchronize(stream));
    CHECK(host.front() == 7 + 3 * amount && host.back() == host.front());
    if (kind == 1) {
        std::unique_lock lock(host_free);
        OK(hipHostFree(device));
    } else if (kind != 0) {
        OK(hipFree(device));
    }
}

// Takes device memory until there is no more, which the other threads must survive or share.
static void exhaust_memory()
{
    std::vector<void *> taken;
    for (void *p; allocating([&] { return hipMalloc(&p, 200 * MiB); }) == hipSuccess;)
        taken.push_back(p);
    CHECK(hipGetLastError() == hipErrorOutOfMemory);
    for (void *p : taken)
        OK(hipFree(p));
}

static void run_threads(int rounds)
{
    int gpus;
    OK(hipGetDeviceCount(&gpus));
    std::vector<std::thread> threads;
    for (int t = 0; t < 6; t++)
        threads.emplace_back([=] {
            std::mt19937 random(t);
            hipStream_t stream;
            OK(hipSetDevice(t % gpus));
            OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
            for (int round = 0; round < rounds; round++) {
                one_round(random, stream);
                if (t < 2 && round % 25 == 0)
                    exhaust_memory();
            }
            OK(hipStreamDestroy(stream));
        });
    for (std::thread &thread : threads)
        thread.join();
}

static long resident_mib()
{
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    return pages / 256;
}

CASE(threads)
{
    int rounds = atoi(case_arguments[0]);
    run_threads(rounds);
    long warm = resident_mib();
    run_threads(2 * rounds);
    printf("grew by %ld MiB\n", resident_mib() - warm);
}

CASE(peer)
{
    hipIpcMemHandle_t handle;
    int *p;
    OK(hipMalloc(&p, 4000));
    OK(hipMemset(p, 0, 4000));
    OK(hipDeviceSynchronize());
    OK(hipIpcGetMemHandle(&handle, p));
    CHECK(write(1, &handle, sizeof handle) == sizeof handle);
    pause();
}

CASE(killed_peer)
{
    hipIpcMemHandle_t handle;
    int channel[2], *p, last;
    CHECK(pipe(channel) == 0);
    pid_t peer = fork();
    if (peer == 0) {
        dup2(channel[1], 1);
        execl("/proc/self/exe", "peer", "peer", (char *)nullptr);
        _exit(127);
    }
    CHECK(read(channel[0], &handle, sizeof handle) == sizeof handle);
    CHECK(hipIpcOpenMemHandle((void **)&p, handle, 0) == hipSuccess || hipIpcOpenMemHandle((void **)&p, handle, 1) == hipSuccess);
    add<<<16, 64>>>(p, 1000, 1);
    CHECK(kill(peer, SIGKILL) == 0 && waitpid(peer, nullptr, 0) == peer);
    add<<<16, 64>>>(p, 1000, 2);
    OK(hipMemcpy(&last, p + 999, sizeof last, hipMemcpyDeviceToHost));
    CHECK(last == 3);
    OK(hipIpcCloseMemHandle(p));
}

int main(int argc, char **argv) { return run_cases(argc, argv); }
