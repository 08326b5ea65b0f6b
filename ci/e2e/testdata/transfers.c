/* Copies from each kind of host memory. They go through HIP, or with API=hsa through HSA. */
#define _GNU_SOURCE
#include "hsa_cases.h"

#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <omp.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, SMALL = 32 << 10, LARGE = 2 << 20, COPIES = 10 };
static int through_hsa, driver_pins;
static char *device;

/* Counts for itself how often the runtime asks the kernel driver to pin memory. */
int ioctl(int descriptor, unsigned long request, uint32_t *arguments)
{
    const uint32_t allocate_memory_of_gpu = 0xc0284b16, flags_word = 9, user_pointer = 4;
    static int (*next)(int, unsigned long, ...);
    if (!next)
        next = dlsym(RTLD_NEXT, "ioctl");
    driver_pins += (uint32_t)request == allocate_memory_of_gpu && arguments[flags_word] & user_pointer;
    return next(descriptor, request, arguments);
}

#define COPY(to, from, size) OK(through_hsa ? (int)hsa_memory_copy(to, from, size) : (int)hipMemcpy(to, from, size, hipMemcpyDefault))

/* Sends fresh contents to the device and checks that they come back. */
static void round_trip(char *host, size_t size)
{
    static char contents;
    memset(host, ++contents, size);
    COPY(device, host, size); // @up
    memset(host, 0, size);
    COPY(host, device, size); // @down
    CHECK(host[0] == contents && host[size / 2] == contents && host[size - 1] == contents);
}

static void round_trips(char *host, size_t size)
{
    round_trip(host, size);
    int before = driver_pins;
    for (int i = 2; i < COPIES; i += 2)
        round_trip(host, size);
    printf("later copies pinned %d times\n", driver_pins - before);
}

static char *mapped(void *at, size_t size)
{
    char *p = mmap(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
    CHECK(p != MAP_FAILED);
    return p;
}

static char *mlocked(size_t size)
{
    char *p = mapped(NULL, size);
    OK(mlock(p, size));
    return p;
}

static int is_pinned(void *p)
{
    void *alias;
    return through_hsa ? info_of(p).type == HSA_EXT_POINTER_TYPE_LOCKED : hipHostGetDevicePointer(&alias, p, 0) == hipSuccess;
}

CASE(each_kind)
{
    void *registered = malloc(SMALL), *alias, *pageable = mapped(NULL, SMALL);
    OK(through_hsa ? (int)hsa_amd_memory_lock(registered, SMALL, NULL, 0, &alias) : (int)hipHostRegister(registered, SMALL, 0));
    COPY(device, registered, 1000);     // @registered
    COPY(on_host(SMALL), device, 2000); // @allocated
    COPY(device, mlocked(SMALL), 4000); // @mlocked
    for (int i = 0; i < 2; i++)
        COPY(pageable, device, 4000); // @pageable
    COPY(device + SMALL, device, 100);
    COPY(pageable, registered, 100);
}

CASE(small) { round_trips(mlocked(SMALL), SMALL); }
CASE(large) { round_trips(mlocked(LARGE), LARGE); }

CASE(omp_pinned)
{
    omp_alloctrait_t traits[] = {{omp_atk_pinned, omp_atv_true}, {omp_atk_fallback, omp_atv_null_fb}};
    omp_allocator_handle_t allocator = omp_init_allocator(omp_default_mem_space, 2, traits);
    CHECK(allocator != omp_null_allocator);
    char *p = omp_alloc(LARGE / 2, allocator);
    CHECK(p && (p = omp_realloc(p, LARGE, allocator, allocator)));
    round_trips(p, LARGE);
    omp_free(p, allocator);
    CHECK(!is_pinned(p));
}

/* The cases from here on are for pin_mlocked=1. */

CASE(released)
{
    char *p = mlocked(SMALL);
    round_trip(p, SMALL);
    CHECK(is_pinned(p));
    OK(munlock(p, SMALL));
    CHECK(!is_pinned(p));
    round_trip(p, SMALL);
    CHECK(!is_pinned(p));
    OK(mlock(p, SMALL));
    round_trip(p, SMALL);
    OK(munmap(p, SMALL));
    CHECK(!is_pinned(p));
}

/* free gives the pages back to the kernel, and malloc may get new ones at the same address. */
CASE(freed_without_munlock)
{
    for (int used = 0; used < 2; used++) {
        char *p = malloc(64 * MiB);
        OK(mlock(p, SMALL));
        if (used)
            round_trip(p, SMALL);
        free(p);
        p = malloc(64 * MiB);
        round_trip(p, SMALL);
        CHECK(!is_pinned(p));
        free(p);
    }
}

CASE(replaced)
{
    char *p = mlocked(SMALL);
    round_trip(p, SMALL);
    mapped(p + PAGE, PAGE);
    CHECK(!is_pinned(p));

    p = mlocked(SMALL);
    round_trip(p, SMALL);
    CHECK(syscall(SYS_mmap, p, SMALL, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == (long)p);
    round_trip(p, SMALL);
    CHECK(!is_pinned(p));
}

CASE(moved)
{
    char *p = mlocked(SMALL), *elsewhere = mapped(NULL, 2 * SMALL);
    round_trip(p, SMALL);
    CHECK(mremap(p, SMALL, 2 * SMALL, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere);
    CHECK(!is_pinned(p));
    round_trip(elsewhere, 2 * SMALL);
    CHECK(is_pinned(elsewhere + SMALL));
}

CASE(partly_mlocked)
{
    char *p = mapped(NULL, 3 * SMALL);
    OK(mlock(p, SMALL));
    round_trip(p, SMALL);
    round_trip(p, 2 * SMALL);
    OK(mlock(p + SMALL, SMALL));
    round_trip(p, SMALL);
    round_trip(p + 100, 2 * SMALL - 200);
    CHECK(is_pinned(p) && is_pinned(p + SMALL) && !is_pinned(p + 2 * SMALL));
}

CASE(pinned_by_the_program)
{
    void *p = mlocked(SMALL), *alias;
    round_trip(p, SMALL);
    OK(through_hsa ? (int)hsa_amd_memory_lock(p, PAGE, NULL, 0, &alias) : (int)hipHostRegister(p, PAGE, 0));
    round_trip(p, PAGE);
    OK(through_hsa ? (int)hsa_amd_memory_unlock(p) : (int)hipHostUnregister(p));
    CHECK(!is_pinned(p));
    round_trip(p, SMALL);
    OK(munmap(p, SMALL));
}

CASE(munlock_during_copy)
{
    char *p = memset(mlocked(SMALL), 42, SMALL), *back = on_host(SMALL);
    hsa_signal_t start = new_signal(), done = new_signal();
    OK(hsa_amd_memory_async_copy(device, gpu, p, cpu, SMALL, 1, &start, done));
    OK(munlock(p, SMALL));
    hsa_signal_store_screlease(start, 0);
    await(done);
    COPY(back, device, SMALL);
    CHECK(back[SMALL - 1] == 42 && !is_pinned(p));
}

static void unmap_in_callback(hipStream_t stream, hipError_t status, void *p) { OK(munmap(p, SMALL)); }

CASE(munmap_in_callback)
{
    hipStream_t stream;
    char *p = mlocked(SMALL);
    OK(hipStreamCreate(&stream));
    OK(hipMemcpyAsync(device, p, SMALL, hipMemcpyHostToDevice, stream));
    OK(hipStreamAddCallback(stream, unmap_in_callback, p, 0));
    OK(hipStreamSynchronize(stream));
    round_trip(mapped(NULL, SMALL), SMALL);
    CHECK(!is_pinned(p));
}

CASE(munlock_during_capture)
{
    hipStream_t stream;
    hipGraph_t graph;
    char *p = mlocked(SMALL);
    round_trip(p, SMALL);
    OK(hipStreamCreate(&stream));
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    OK(hipMemsetAsync(device, 0, SMALL, stream));
    OK(munlock(p, SMALL));
    OK(hipStreamEndCapture(stream, &graph));
}

int main(int argc, char **argv)
{
    through_hsa = getenv("API") && !strcmp(getenv("API"), "hsa");
    start_hsa();
    if (through_hsa)
        device = on_device(LARGE);
    else
        OK(hipMalloc((void **)&device, LARGE));
    return run_cases(argc, argv);
}
