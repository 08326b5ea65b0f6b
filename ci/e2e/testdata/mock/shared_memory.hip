// Host memory that a GPU reaches through shared virtual memory, without XNACK.
#include <hip/hip_runtime.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cases.h"

enum { PAGE = 4096 };

__managed__ int table[100];

__global__ void number(int *out) { out[threadIdx.x] = threadIdx.x; } // @store

static void fill_and_verify(int *out)
{
    number<<<1, 100>>>(out);
    OK(hipDeviceSynchronize());
    CHECK(out[99] == 99);
}

static int *pages(size_t size, void *at = nullptr)
{
    void *p = mmap(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
    CHECK(p != MAP_FAILED);
    return (int *)p;
}

static void managed_variable()
{
    int copy[100];
    table[0] = 1;
    fill_and_verify(table);
    OK(hipMemcpy(copy, table, sizeof copy, hipMemcpyDefault));
    CHECK(copy[0] == 0 && copy[99] == 99);
}

// HIP pins the host side of a rectangular copy, and keeps the pin while it makes the next, which starts at the same page.
static void pins_with_one_start()
{
    const size_t row = 1024;
    int *host = pages(8 * PAGE), *device;
    OK(hipMalloc(&device, 8 * PAGE));
    for (size_t rows : {4, 8, 32, 4}) {
        host[0] = rows;
        OK(hipMemcpy2DAsync(device, row, host, row, row / 2, rows, hipMemcpyHostToDevice, nullptr));
        OK(hipMemcpy2DAsync(host + row / 8, row, device, row, row / 2, rows / 2, hipMemcpyDeviceToHost, nullptr));
        OK(hipDeviceSynchronize());
        CHECK(host[row / 8] == (int)rows);
    }
    int *large = pages(4 << 20), *large_device;
    OK(hipMalloc(&large_device, 4 << 20));
    for (size_t size : {2 << 20, 3 << 20, 4 << 20})
        OK(hipMemcpy(large_device, large, size, hipMemcpyHostToDevice));
    OK(hipDeviceSynchronize());
}

static int *pinned_page()
{
    int *page = pages(PAGE), *alias;
    OK(hipHostRegister(page, PAGE, hipHostRegisterDefault));
    OK(hipHostGetDevicePointer((void **)&alias, page, 0));
    CHECK(alias == page);
    return page;
}

static void access_outlives_pin()
{
    int *page = pinned_page();
    fill_and_verify(page);
    OK(hipHostUnregister(page));
    fill_and_verify(page);
}

static void access_ends_with_mapping()
{
    int *page = pinned_page();
    fill_and_verify(page);
    OK(hipHostUnregister(page) || munmap(page, PAGE));
    // Not through libc, so that only munmap can have told the driver.
    CHECK(syscall(SYS_mmap, page, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == (long)page);
    fill_and_verify(page);
}

static void access_ends_when_replaced()
{
    int *page = pinned_page();
    OK(hipHostUnregister(page));
    fill_and_verify(pages(PAGE, page));
}

static void never_given_access() { fill_and_verify(pages(PAGE)); }

int main(int, char **argv)
{
    const test_case cases[] = {
        CASE(managed_variable), CASE(pins_with_one_start), CASE(access_outlives_pin),
        CASE(access_ends_with_mapping), CASE(access_ends_when_replaced), CASE(never_given_access),
    };
    return RUN_CASES(cases, argv);
}
