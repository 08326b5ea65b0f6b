/* Notices host memory being given up while it is pinned, without entering Go for any other. */
#include "call.h"
#include "zz_hooks.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool anything_pinned(void) { return __builtin_expect(__atomic_load_n(&hsasan_shared.watched_count, __ATOMIC_RELAXED) != 0, 0); }

static bool is_watched(uintptr_t start, uintptr_t end)
{
    const volatile struct hsasan_range *ranges = hsasan_shared.watched;
    uint32_t version = __atomic_load_n(&hsasan_shared.watched_version, __ATOMIC_ACQUIRE);
    uint32_t low = 0, count = __atomic_load_n(&hsasan_shared.watched_count, __ATOMIC_ACQUIRE), high = count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (ranges[middle].end <= start)
            low = middle + 1;
        else
            high = middle;
    }
    bool hit = low < count && ranges[low].start < end;
    /* While the list changes, Go is asked. */
    return hit || version % 2 || version != __atomic_load_n(&hsasan_shared.watched_version, __ATOMIC_ACQUIRE);
}

void hsasan_releasing(const void *start, size_t size, enum hsasan_release how, const void *caller)
{
    uintptr_t ignored, args[4] = {(uintptr_t)start, (uintptr_t)start + size, how};
    if (anything_pinned() && !hsasan_inside() && !hsasan_is_own(caller) && is_watched(args[0], args[1]))
        hsasan_raise(HOOK_host_release, (uintptr_t)caller, args, &ignored);
}

static void releasing_block(void *block, enum hsasan_release how, const void *caller)
{
    /* ASan reports the size query for a bad pointer, in place of the bad free itself. */
    int (*asan_owns)(const void *) = (int (*)(const void *))hsasan_host_asan(HSASAN_ASAN_OWNS);
    if (block && (!asan_owns || asan_owns(block)))
        hsasan_releasing(block, malloc_usable_size(block), how, caller);
}

static void first_free(void *block);
static void *first_realloc(void *block, size_t size);
static void (*next_free)(void *) = first_free;
static void *(*next_realloc)(void *, size_t) = first_realloc;
static int (*next_munmap)(void *, size_t);
static HSASAN_THREAD_LOCAL volatile bool resolving;

/* The first call may come from inside dlerror, whose state dlsym then frees under it.
 * So whatever is freed meanwhile has to leak, and free is the last to be resolved. */
__attribute__((constructor)) static void resolve(void)
{
    if (next_free != first_free)
        return;
    resolving = true;
    next_munmap = dlsym(RTLD_NEXT, "munmap");
    next_realloc = dlsym(RTLD_NEXT, "realloc");
    __atomic_store_n(&next_free, dlsym(RTLD_NEXT, "free"), __ATOMIC_RELEASE);
    resolving = false;
}

static void first_free(void *block)
{
    if (resolving)
        return;
    resolve();
    next_free(block);
}

static void *first_realloc(void *block, size_t size)
{
    resolve();
    return next_realloc(block, size);
}

static __attribute__((noinline)) void free_while_pinning(void *block, const void *caller)
{
    releasing_block(block, HSASAN_RELEASE_FREE, caller);
    next_free(block);
}

HSASAN_EXPORT void free(void *block)
{
    if (anything_pinned())
        free_while_pinning(block, __builtin_return_address(0));
    else
        next_free(block);
}

HSASAN_EXPORT void *realloc(void *block, size_t size)
{
    if (anything_pinned())
        releasing_block(block, HSASAN_RELEASE_REALLOC, __builtin_return_address(0));
    return next_realloc(block, size);
}

/* Allocators call munmap where dlsym could deadlock, so it resolves nothing itself. */
HSASAN_EXPORT int munmap(void *start, size_t size)
{
    hsasan_releasing(start, size, HSASAN_RELEASE_MUNMAP, __builtin_return_address(0));
    hsasan_forget_mlocked(start, size);
    return next_munmap ? next_munmap(start, size) : (int)syscall(SYS_munmap, start, size);
}
