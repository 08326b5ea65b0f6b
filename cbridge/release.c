/* Notices host memory being given up while it is pinned, without entering Go for any other. */
#include "call.h"
#include "host_heap.h"
#include "mock_unmaps.h"
#include "zz_hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static const size_t PAGE_BYTES = 4096;

static bool overlaps_watched(uintptr_t start, uintptr_t end)
{
    const volatile struct hsasan_range *ranges = hsasan_shared.watched;
    uint32_t low = 0, count = __atomic_load_n(&hsasan_shared.watched_count, __ATOMIC_ACQUIRE), high = count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (ranges[middle].end <= start)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && ranges[low].start < end;
}

/* Waits out a change to the list rather than ask Go, whose runtime may be the caller. */
static bool is_watched(uintptr_t start, uintptr_t end)
{
    for (;; sched_yield()) {
        uint32_t version = __atomic_load_n(&hsasan_shared.watched_version, __ATOMIC_ACQUIRE);
        bool watched = overlaps_watched(start, end);
        if (version % 2 == 0 && version == __atomic_load_n(&hsasan_shared.watched_version, __ATOMIC_ACQUIRE))
            return watched;
    }
}

void hsasan_releasing(const void *start, size_t size, enum hsasan_release how, const void *caller)
{
    uintptr_t ignored, args[4] = {(uintptr_t)start, (uintptr_t)start + size, how};
    if (!hsasan_anything_pinned() || hsasan_inside() || hsasan_is_own(caller) || !is_watched(args[0], args[1]))
        return;
    int error = errno;
    hsasan_raise(HOOK_host_release, (uintptr_t)caller, args, &ignored);
    errno = error;
}

static void first_free(void *block);
static void *first_realloc(void *block, size_t size);
static void (*next_free)(void *) = first_free;
static void *(*next_realloc)(void *, size_t) = first_realloc;
static int (*next_munmap)(void *, size_t);
static void *(*next_mremap)(void *, size_t, size_t, int, ...);
static HSASAN_THREAD_LOCAL volatile bool resolving;

/* The first call may come from inside dlerror, whose state dlsym then frees under it.
 * So whatever is freed meanwhile has to leak, and free is the last to be resolved. */
__attribute__((constructor)) static void resolve(void)
{
    if (next_free != first_free)
        return;
    resolving = true;
    hsasan_find_allocators();
    next_munmap = dlsym(RTLD_NEXT, "munmap");
    next_mremap = dlsym(RTLD_NEXT, "mremap");
    next_realloc = dlsym(RTLD_NEXT, "realloc");
    __atomic_store_n(&next_free, dlsym(RTLD_NEXT, "free"), __ATOMIC_RELEASE);
    resolving = false;
}

bool hsasan_resolve_allocator(void)
{
    if (resolving)
        return false;
    resolve();
    return true;
}

static void first_free(void *block)
{
    if (hsasan_resolve_allocator())
        next_free(block);
}

static void *first_realloc(void *block, size_t size)
{
    resolve();
    return next_realloc(block, size);
}

/* An allocator that lacks malloc_usable_size would have libc's misread its blocks. */
static size_t size_of(void *block)
{
    static enum { UNKNOWN, SAME_LIBRARY, DIFFERENT_LIBRARIES } functions;
    if (functions == UNKNOWN) {
        bool same = hsasan_image_at(next_free).start == hsasan_image_at(hsasan_next_usable_size()).start;
        functions = same ? SAME_LIBRARY : DIFFERENT_LIBRARIES;
    }
    return functions == SAME_LIBRARY ? hsasan_next_usable_size()(block) : 1;
}

static void releasing_block(void *block, enum hsasan_release how, const void *caller)
{
    if (block && !hsasan_host_asan(HSASAN_ASAN_OWNS)) /* ASan tells host_asan.c itself */
        hsasan_releasing(block, size_of(block), how, caller);
}

static __attribute__((noinline)) void watched_free(void *block, const void *caller)
{
    if (hsasan_anything_pinned())
        releasing_block(block, HSASAN_RELEASE_FREE, caller);
    if (hsasan_heap_tracked)
        hsasan_forget_block(block);
    next_free(block);
}

HSASAN_EXPORT void free(void *block)
{
    if (hsasan_anything_pinned() || hsasan_heap_tracked)
        watched_free(block, __builtin_return_address(0));
    else
        next_free(block);
}

static __attribute__((noinline)) void *tracked_realloc(void *block, size_t size)
{
    size_t old_size = hsasan_forget_block(block);
    void *moved = next_realloc(block, size);
    if (!moved && size)
        hsasan_track_block(block, old_size, __builtin_frame_address(0));
    return hsasan_track_block(moved, size, __builtin_frame_address(0));
}

HSASAN_EXPORT void *realloc(void *block, size_t size)
{
    if (hsasan_anything_pinned())
        releasing_block(block, HSASAN_RELEASE_REALLOC, __builtin_return_address(0));
    return hsasan_heap_tracked ? tracked_realloc(block, size) : next_realloc(block, size);
}

static size_t whole_pages(size_t size) { return (size + PAGE_BYTES - 1) & -PAGE_BYTES; }

static void unmapping(const char *start, size_t size, enum hsasan_release how, const void *caller)
{
    if (size == 0 || (uintptr_t)start % PAGE_BYTES) /* the kernel refuses these */
        return;
    hsasan_releasing(start, whole_pages(size), how, caller);
    hsasan_forget_mlocked(start, whole_pages(size));
}

/* Allocators call munmap where dlsym could deadlock, so it resolves nothing itself. */
HSASAN_EXPORT int munmap(void *start, size_t size)
{
    unmapping(start, size, HSASAN_RELEASE_MUNMAP, __builtin_return_address(0));
    if (size && (uintptr_t)start % PAGE_BYTES == 0)
        hsasan_mock_unmapped(start, size);
    if (hsasan_hold_instead(start, size))
        return 0;
    return next_munmap ? next_munmap(start, size) : (int)syscall(SYS_munmap, start, size);
}

/* Only the result tells whether the pages have moved, so this one reports afterwards. */
HSASAN_EXPORT void *mremap(void *start, size_t size, size_t new_size, int flags, ...)
{
    const void *caller = __builtin_return_address(0);
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);

    bool mlocked = size && hsasan_mlocked((uintptr_t)start).end;
    hsasan_releasing(start, whole_pages(size), HSASAN_RELEASE_MLOCKED, caller);
    char *moved = next_mremap ? next_mremap(start, size, new_size, flags, wanted)
                              : (char *)syscall(SYS_mremap, start, size, new_size, (long)flags, wanted);
    if (moved == MAP_FAILED)
        return moved;
    size_t kept = moved == start ? whole_pages(new_size) : 0;
    if (kept < size)
        unmapping((char *)start + kept, size - kept, HSASAN_RELEASE_MREMAP, caller);
    if (flags & MREMAP_FIXED)
        hsasan_end_mlocked(moved, whole_pages(new_size), caller);
    if (mlocked) /* the lock goes with the mapping */
        hsasan_remember_mlocked(moved, new_size);
    return moved;
}
