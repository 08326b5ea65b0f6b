// Memory that HIP manages itself: its stream-ordered pool, and managed memory.
#include "cases.h"

#include <atomic>
#include <hip/hip_runtime.h>
#include <thread>
#include <unistd.h>
#include <vector>

__global__ void store(char *p, size_t at) { p[at] = 1; }
__global__ void clear(char *p) { *p = 0; }

// The pool hands a buffer to one thread while another's call to free it is still returning.
CASE(threads)
{
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++)
        threads.emplace_back([] {
            hipStream_t stream;
            OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
            for (size_t round = 0; round < 300; round++) {
                char *p;
                size_t size = 4096 - round % 2 * 256;
                OK(hipMallocAsync((void **)&p, size, stream));
                store<<<1, 1, 0, stream>>>(p, size - 1);
                OK(hipFreeAsync(p, stream));
            }
            OK(hipStreamSynchronize(stream));
        });
    for (auto &thread : threads)
        thread.join();
}

// Without direct dispatch, a copy reaches HSA after its buffer was freed and handed out again, smaller.
CASE(late_copies)
{
    hipStream_t stream;
    char *host, *p;
    OK(hipStreamCreate(&stream));
    OK(hipHostMalloc(&host, 400001));
    for (int round = 0; round < 40; round++) {
        size_t size = 400000 - round % 2 * 4000;
        OK(hipMallocAsync((void **)&p, size, stream));
        TRY(hipMemcpyAsync(p, host, size + (bug && round == 39), hipMemcpyHostToDevice, stream)); // @late_copies
        OK(hipFreeAsync(p, stream));
    }
    OK(hipStreamSynchronize(stream));
}

// A buffer whose free waits, on its stream, for work that another stream is given afterwards.
struct LateFree {
    hipStream_t freeing, other;
    uint32_t *flag;
    char *p;
    static inline std::atomic<bool> released;

    LateFree(bool behind_value)
    {
        OK(hipStreamCreateWithFlags(&freeing, hipStreamNonBlocking));
        OK(hipStreamCreateWithFlags(&other, hipStreamNonBlocking));
        OK(hipHostMalloc(&flag, 8));
        *flag = 0, released = false;
        OK(hipMallocAsync((void **)&p, 256, freeing));
        store<<<1, 1, 0, freeing>>>(p, 0);
        OK(hipStreamSynchronize(freeing));
        if (behind_value)
            OK(hipStreamWaitValue32(freeing, flag, 1, hipStreamWaitValueEq, ~0u));
        else
            OK(hipStreamAddCallback(freeing, [](hipStream_t, hipError_t, void *) { while (!released) usleep(1000); }, nullptr, 0));
        OK(hipFreeAsync(p, freeing));
    }

    void release()
    {
        OK(hipStreamSynchronize(other));
        __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST), released = true;
        OK(hipStreamSynchronize(freeing));
    }

    ~LateFree()
    {
        release();
        OK(hipStreamDestroy(freeing));
        OK(hipStreamDestroy(other));
    }
};

CASE(behind_value)
{
    LateFree late(true);
    store<<<1, 1, 0, bug ? late.freeing : late.other>>>(late.p, 255); // @behind_value_launched
}

CASE(behind_callback)
{
    LateFree late(false);
    clear<<<1, 1, 0, bug ? late.freeing : late.other>>>(late.p); // @behind_callback_launched
}

CASE(behind_event)
{
    LateFree late(false);
    hipEvent_t freed;
    OK(hipEventCreateWithFlags(&freed, hipEventDisableTiming));
    OK(hipEventRecord(freed, late.freeing));
    if (bug)
        OK(hipStreamWaitEvent(late.other, freed, 0));
    TRY(hipMemsetAsync(late.p, 0, 256, late.other)); // @behind_event
    LateFree::released = bug;
}

CASE(after_the_wait)
{
    LateFree late(false);
    if (bug)
        late.release();
    TRY(hipMemsetAsync(late.p, 0, 256, late.other)); // @after_the_wait
}

// A kernel's overflow, after a copy from the same buffer that is a byte too long.
CASE(after_long_copy)
{
    char *p, host[101];
    OK(hipMalloc(&p, 100));
    store<<<1, 1>>>(p, 99);
    (void)hipMemcpy(host, p, sizeof host, hipMemcpyDeviceToHost);
    store<<<1, 1>>>(p, 99 + bug);
    OK(hipDeviceSynchronize());
}

static void overrun_managed(size_t size)
{
    char *p;
    OK(hipMallocManaged(&p, size));
    store<<<1, 1>>>(p, size - 1 + bug);
    OK(hipFree(p));
}

CASE(managed_part_page) { overrun_managed(400); }
CASE(managed_whole_pages) { overrun_managed(8192); }

CASE(managed_size)
{
    char *p;
    void *base;
    size_t size = 0;
    OK(hipMallocManaged(&p, 8192));
    OK(hipMemGetAddressRange(&base, &size, p + 1));
    CHECK(base == p && size == 8192);
    size = 0;
    OK(hipPointerGetAttribute(&size, HIP_POINTER_ATTRIBUTE_RANGE_SIZE, p));
    CHECK(size == 8192);
    OK(hipFree(p));
}

int main(int argc, char **argv) { return run_cases(argc, argv); }
