// Copies between the device and blocks of the host's heap. A bug makes one a byte too long, but reads only what malloc has to spare.
#include <hip/hip_runtime_api.h>
#include <malloc.h>

#include <random>
#include <thread>
#include <vector>

#include "cases.h"

static void upload(const void *host, size_t size)
{
    static void *device = [] { void *made; OK(hipMalloc(&made, 4 * MiB)); return made; }();
    TRY(hipMemcpy(device, host, size, hipMemcpyHostToDevice));
}

CASE(before_first_call)
{
    char *block = (char *)calloc(10, 10); // @early_block
    upload(block, 100 + bug);             // @before_first_call
    free(block);
}

// Other blocks must not push one's origin out.
CASE(among_many)
{
    std::vector<char *> blocks(50000);
    char *block = (char *)malloc(100); // @crowded_block
    for (auto &other : blocks)
        other = (char *)malloc(200);
    upload(block, 100 + bug);
    for (char *other : blocks)
        free(other);
    free(block);
}

CASE(vector)
{
    std::vector<float> host(500); // @vector_block
    void *device;
    OK(hipMalloc(&device, 4000));
    OK(hipMemset(device, 0, 4000));
    TRY(hipMemcpy(host.data(), device, bug ? 4000 : 2000, hipMemcpyDeviceToHost)); // @vector
    OK(hipFree(device));
}

CASE(interior)
{
    char *block = (char *)malloc(3 * MiB);
    upload(block + 2 * MiB + 5, MiB - 5 + bug); // @interior
    free(block);
}

CASE(resized)
{
    char *block = (char *)realloc(malloc(1000), 33);
    upload(block, 33 + bug); // @resized
    block = (char *)realloc(block, 5000);
    upload(block, 5000);
    free(block);
}

CASE(rows)
{
    void *block, *device;
    OK(posix_memalign(&block, 256, 3 * 64 + 16));
    OK(hipMalloc(&device, 4000));
    TRY(hipMemcpy2D(device, 16, block, 64, 16, 4 + bug, hipMemcpyHostToDevice)); // @rows
    OK(hipFree(device));
    free(block);
}

CASE(usable_size)
{
    char *block = (char *)malloc(25), on_stack[100] = {};
    upload(block, malloc_usable_size(block));
    upload(on_stack, sizeof on_stack);
    free(block);
}

// Blocks of all sizes take each other's places, on several threads.
CASE(churn)
{
    std::vector<std::thread> threads;
    for (int seed = 0; seed < 3; seed++)
        threads.emplace_back([seed] {
            std::minstd_rand random(seed + 1);
            void *blocks[16] = {};
            for (int round = 0; round < 3000; round++) {
                void *&block = blocks[random() % 16];
                size_t size = 1 + random() % (1 << random() % 19), offset = random() % size;
                block = round % 2 ? realloc(block, size) : (free(block), malloc(size));
                OK(hipMemcpy((char *)block + offset, std::vector<char>(size).data(), size - offset, hipMemcpyHostToHost));
            }
        });
    for (auto &thread : threads)
        thread.join();
}

int main(int argc, char **argv) { return run_cases(argc, argv); }
