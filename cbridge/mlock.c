/* Keeps the list of mlocked ranges, which may be made long before a GPU is used.
 * libc unmaps memory without our seeing, so an entry is only a hint for the kernel to confirm. */
#include "call.h"

#include <pthread.h>
#include <sys/mman.h>

/* glibc 2.40 says that these functions do not read their pointer, so GCC takes it to point to nothing initialised. */
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

enum { MAX_RANGES = 4096 }; /* pin_mlocked passes over further ones */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hsasan_range ranges[MAX_RANGES];
static uint32_t count;

static void lock_list(void) { pthread_mutex_lock(&lock); }
static void unlock_list(void) { pthread_mutex_unlock(&lock); }
static void survive_fork(void) { pthread_atfork(lock_list, unlock_list, unlock_list); }

static void add(uintptr_t start, uintptr_t end)
{
    if (start < end && count < MAX_RANGES)
        ranges[count++] = (struct hsasan_range){start, end};
}

static void cut(uintptr_t start, uintptr_t end)
{
    for (uint32_t i = count; i-- > 0;) {
        struct hsasan_range old = ranges[i];
        if (old.end <= start || end <= old.start)
            continue;
        ranges[i] = ranges[--count];
        add(old.start, start);
        add(end, old.end);
    }
}

static bool is_empty(void) { return !__atomic_load_n(&count, __ATOMIC_RELAXED); }

void hsasan_forget_mlocked(const void *start, size_t size)
{
    if (is_empty())
        return;
    lock_list();
    cut((uintptr_t)start, (uintptr_t)start + size);
    unlock_list();
}

void hsasan_remember_mlocked(const void *start, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, survive_fork);
    lock_list();
    cut((uintptr_t)start, (uintptr_t)start + size);
    add((uintptr_t)start, (uintptr_t)start + size);
    unlock_list();
}

void hsasan_end_mlocked(const void *start, size_t size, const void *caller)
{
    hsasan_forget_mlocked(start, size);
    hsasan_releasing(start, size, HSASAN_RELEASE_MLOCKED, caller);
}

struct hsasan_range hsasan_mlocked(uintptr_t address)
{
    struct hsasan_range found = {0};
    if (is_empty())
        return found;
    lock_list();
    for (uint32_t i = 0; i < count; i++)
        if (ranges[i].start <= address && address < ranges[i].end)
            found = ranges[i];
    unlock_list();
    return found;
}

/* A pin that is still there may be on pages that went away unseen, as a thread's stack does. */
static int locked(int result, const void *start, size_t size, const void *caller)
{
    if (result == 0) {
        hsasan_end_mlocked(start, size, caller);
        hsasan_remember_mlocked(start, size);
    }
    return result;
}

HSASAN_EXPORT int mlock(const void *start, size_t size)
{
    return locked(HSASAN_NEXT(mlock)(start, size), start, size, __builtin_return_address(0));
}

HSASAN_EXPORT int mlock2(const void *start, size_t size, unsigned flags)
{
    return locked(HSASAN_NEXT(mlock2)(start, size, flags), start, size, __builtin_return_address(0));
}

HSASAN_EXPORT int munlock(const void *start, size_t size)
{
    hsasan_end_mlocked(start, size, __builtin_return_address(0));
    return HSASAN_NEXT(munlock)(start, size);
}

HSASAN_EXPORT int munlockall(void)
{
    hsasan_end_mlocked(NULL, SIZE_MAX, __builtin_return_address(0));
    return HSASAN_NEXT(munlockall)();
}

/* Locking every page at once would fill the terabytes that are reserved for the shadow. */
HSASAN_EXPORT int mlockall(int flags) { return HSASAN_NEXT(mlockall)(flags ? flags | MCL_ONFAULT : 0); }
