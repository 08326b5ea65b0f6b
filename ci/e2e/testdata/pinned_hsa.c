/* Host memory pinned with hsa_amd_memory_lock. */
#define _GNU_SOURCE
#include "hsa_cases.h"

#include <errno.h>
#include <sys/mman.h>

enum { PAGE = 4096, SIZE = 1000 };

static char *lock(void *host, size_t size)
{
    void *alias;
    OK(hsa_amd_memory_lock(host, size, NULL, 0, &alias));
    return alias;
}

static void unlock(void *host) { OK(hsa_amd_memory_unlock(host)); }

static void unlock_unless_bug(void *host)
{
    if (!bug)
        unlock(host);
}

static char *pages(size_t count)
{
    char *p = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(p != MAP_FAILED);
    return p;
}

static void upload(const char *alias, size_t size)
{
    hsa_signal_t done = new_signal();
    char *device = on_device(size);
    OK(hsa_amd_memory_async_copy(device, gpu, alias, cpu, size, 0, NULL, done)); // @past_pin @after_unlock
    await(done);
    OK(hsa_signal_destroy(done));
    OK(hsa_amd_memory_pool_free(device));
}

CASE(free)
{
    char *p = malloc(SIZE);
    lock(p, SIZE); // @free_allocated
    unlock_unless_bug(p);
    free(p); // @free
}

CASE(free_around)
{
    char *p = malloc(4 * MiB);
    void *alias;
    OK(hsa_amd_memory_lock_to_pool(p + MiB, SIZE, &gpu, 1, host_pool, 0, &alias)); // @free_around_allocated
    unlock_unless_bug(p + MiB);
    free(p); // @free_around
}

CASE(free_rounded)
{
    char *p = malloc(5 * PAGE), *first = (char *)((uintptr_t)p & -PAGE);
    lock(first, (p - first + 5 * PAGE + PAGE - 1) & -PAGE);
    unlock_unless_bug(first);
    free(p); // @free_rounded
}

CASE(realloc)
{
    char *p = malloc(SIZE);
    lock(p, SIZE); // @realloc_allocated
    unlock_unless_bug(p);
    CHECK(p = realloc(p, MiB)); // @realloc
    free(p);
}

CASE(munmap)
{
    char *p = pages(3);
    lock(p + PAGE + 100, PAGE); // @munmap_allocated
    OK(munmap(p, PAGE));
    unlock_unless_bug(p + PAGE + 100);
    OK(munmap(p + 2 * PAGE, 1)); // @munmap
}

CASE(mremap)
{
    char *p = pages(2), *elsewhere = pages(1);
    lock(p, PAGE); // @mremap_allocated
    CHECK(mremap(p, 2 * PAGE, PAGE, 0) == p);
    unlock_unless_bug(p);
    CHECK(mremap(p, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere); // @mremap
}

CASE(repeated)
{
    char *p = malloc(SIZE), *alias = lock(p, SIZE);
    CHECK(lock(p, SIZE) == alias);
    unlock(p);
    upload(alias, SIZE);
    unlock_unless_bug(p);
    free(p); // @repeated
}

CASE(overlapping)
{
    char *p = malloc(4 * PAGE);
    lock(p, 3 * PAGE);
    char *second = lock(p + PAGE, 3 * PAGE); // @overlapping_allocated
    unlock(p);
    upload(second, 3 * PAGE);
    unlock_unless_bug(p + PAGE);
    free(p); // @overlapping
}

CASE(past_pin)
{
    char *p = malloc(2 * SIZE);
    char *alias = lock(p, SIZE); // @past_pin_allocated
    upload(alias + 10, SIZE - 10 + bug);
    unlock(p);
    free(p);
}

CASE(after_unlock)
{
    char *p = pages(1);
    char *alias = lock(p, SIZE); // @after_unlock_allocated
    if (bug)
        unlock(p); // @after_unlock_freed
    upload(alias, SIZE);
    unlock_unless_bug(p);
}

CASE(unlock_in_use)
{
    char *p = pages(1), *alias = lock(p, SIZE);
    hsa_signal_t start = new_signal(), done = new_signal();
    OK(hsa_amd_memory_async_copy(on_device(SIZE), gpu, alias, cpu, SIZE, 1, &start, done)); // @unlock_in_use_launched
    if (!bug) {
        hsa_signal_store_screlease(start, 0);
        await(done);
    }
    OK(hsa_amd_memory_unlock(p)); // @unlock_in_use
}

CASE(leak)
{
    static char buffer[SIZE];
    lock(buffer, SIZE); // @leak
    unlock_unless_bug(buffer);
}

/* The cases from here on have no bug. */

/* A pin that is rounded out to pages takes in other blocks, which are the program's to free. */
CASE(neighbours)
{
    enum { BLOCKS = 100, OURS = 50 };
    for (size_t size = 100; size < 3 * PAGE; size *= 3) {
        char *blocks[BLOCKS];
        for (int i = 0; i < BLOCKS; i++)
            blocks[i] = malloc(i == OURS ? size : 200u + 37u * i);
        char *first = (char *)((uintptr_t)blocks[OURS] & -PAGE);
        lock(first, (blocks[OURS] - first + size + PAGE - 1) & -PAGE);
        errno = EDOM;
        for (int i = 0; i < BLOCKS; i++)
            free(i == OURS ? NULL : blocks[i]);
        CHECK(*(volatile int *)&errno == EDOM);
        unlock(first);
        free(blocks[OURS]);
    }
}

CASE(same_start)
{
    char *p = malloc(4 * PAGE), *small = lock(p, SIZE), *large = lock(p, 4 * PAGE);
    upload(small, SIZE);
    upload(large, 4 * PAGE);
    unlock(p);
    unlock(p);
    free(p);
}

CASE(unlock_by_alias)
{
    char *p = malloc(SIZE);
    unlock(lock(p, SIZE));
    CHECK(info_of(p).type == HSA_EXT_POINTER_TYPE_UNKNOWN);
    free(p);
}

CASE(pinned_again)
{
    char *p = malloc(2 * PAGE);
    for (size_t size = 1; size <= 2 * PAGE; size += 500) {
        upload(lock(p, size), size);
        unlock(p);
    }
    free(p);
}

CASE(pageable_copy)
{
    char *p = calloc(1, 4 * MiB), *device = on_device(4 * MiB);
    lock(p, SIZE);
    OK(hsa_memory_copy(device, p + 8, 4 * MiB - 8)); /* pins the rest for itself */
    unlock(p);
    free(p);
    OK(hsa_amd_memory_pool_free(device));
}

CASE(refused_munmap)
{
    char *p = pages(1);
    lock(p, PAGE);
    CHECK(munmap(p + 1, 10) != 0 && munmap(p, 0) != 0);
    unlock(p);
}

CASE(shut_down_unpins)
{
    char *p = malloc(SIZE);
    lock(p, SIZE);
    OK(hsa_shut_down());
    free(p);
    start_hsa();
}

/* With XNACK the GPU may use any host memory, pinned or not. */
CASE(host_addresses)
{
    char *p = pages(2);
    lock(p, SIZE);
    upload(p, 2 * PAGE);
    unlock(p);
    upload(p, SIZE);
}

int main(int argc, char **argv)
{
    start_hsa();
    return run_cases(argc, argv);
}
