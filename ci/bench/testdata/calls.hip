// Usage: calls WORK ARGUMENTS... Prints nanoseconds for each call, or KiB of resident memory.
#include <hip/hip_runtime.h>
#include <hsa/hsa_ext_amd.h>
#include <string>
#include <thread>
#include <vector>

#include "timing.h"

static hsa_amd_memory_pool_t device_pool()
{
    static hsa_amd_memory_pool_t pool;
    OK(hsa_init());
    hsa_iterate_agents([](hsa_agent_t agent, void *) {
        hsa_amd_agent_iterate_memory_pools(agent, [](hsa_amd_memory_pool_t first, void *) {
            pool = first;
            return HSA_STATUS_INFO_BREAK;
        }, nullptr);
        return HSA_STATUS_SUCCESS; // the GPU comes last
    }, nullptr);
    return pool;
}

static void pair(hsa_amd_memory_pool_t pool, size_t size)
{
    void *p;
    OK(hsa_amd_memory_pool_allocate(pool, size, 0, &p) || hsa_amd_memory_pool_free(p));
}

// The batches are long enough to fill the quarantine, so that the best one pays for eviction too.
template <typename Pair> static void time_pairs(int threads, Pair pair)
{
    const int pairs = 8000;
    for (int i = 0; i < pairs; i++)
        pair();
    print_best(3, 1, [&] {
        std::vector<std::thread> running;
        for (int t = 0; t < threads; t++)
            running.emplace_back([&] {
                for (int i = 0; i < pairs / threads; i++)
                    pair();
            });
        for (std::thread &thread : running)
            thread.join();
    });
}

static long resident()
{
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    OK(fscanf(file, "%*d %ld", &pages) != 1 || fclose(file));
    return pages * 4;
}

__global__ void touch(int *p) { *p = 1; }

int main(int, char **argv)
{
    std::string work = argv[1];
    size_t size = atol(argv[2]);
    void *p;
    if (work == "hsa-pairs") {
        hsa_amd_memory_pool_t pool = device_pool();
        time_pairs(atoi(argv[3]), [=] { pair(pool, size); });
    } else if (work == "hip-pairs") {
        time_pairs(atoi(argv[3]), [=] {
            void *p;
            OK(hipMalloc(&p, size) || hipFree(p));
        });
    } else if (work == "growth") {
        hsa_amd_memory_pool_t pool = device_pool();
        long before = resident();
        std::vector<void *> live((16ul << 30) / size);
        for (void *&buffer : live)
            OK(hsa_amd_memory_pool_allocate(pool, size, 0, &buffer));
        for (void *buffer : live)
            OK(hsa_amd_memory_pool_free(buffer));
        printf("%ld\n", resident() - before);
    } else if (work == "churn") {
        hsa_amd_memory_pool_t pool = device_pool();
        for (long i = atol(argv[3]); i > 0; i--)
            pair(pool, size);
        printf("%ld\n", resident());
    } else {
        for (int i = 0; i < 10000; i++)
            OK(hipMalloc(&p, 1000));
        std::vector<char> host(size);
        OK(hipMalloc(&p, size));
        if (work == "launch")
            print_best(40, 1000, [=] {
                touch<<<1, 1>>>((int *)p);
                OK(hipDeviceSynchronize());
            });
        else
            print_best(40, 100, [&] { OK(hipMemcpy(p, host.data(), size, hipMemcpyHostToDevice)); });
    }
}
