/* Captures call stacks from unwind tables, since programs seldom keep frame pointers. */
#include "hsasan.h"

#include <dlfcn.h>
#include <execinfo.h>

enum { OWN_FRAMES = 8 };

static int (*unwind)(void **, int) = backtrace;

/* libunwind caches its work and is some twenty times faster than glibc. It stays local, because it
 * also defines _Unwind_*, which must remain libgcc's. The first call of either loads libraries. */
void hsasan_load_unwinder(void)
{
    /* The LeakSanitizer of GCC 12 crashes when libunwind's thread-local block starts 16 bytes into a page. */
    void *library = hsasan_host_asan(HSASAN_ASAN_OWNS) ? NULL : dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL), *pc;
    int (*fast)(void **, int) = library ? dlsym(library, "unw_backtrace") : NULL;
    if (fast)
        unwind = fast;
    dlerror();
    unwind(&pc, 1);
}

static bool is_unseen(uintptr_t pc)
{
    extern const char __start_hsasan_unseen[] __attribute__((visibility("hidden")));
    extern const char __stop_hsasan_unseen[] __attribute__((visibility("hidden")));
    return pc > (uintptr_t)__start_hsasan_unseen && pc <= (uintptr_t)__stop_hsasan_unseen;
}

uint32_t hsasan_capture_stack(uintptr_t *pcs, uint32_t capacity, uintptr_t caller)
{
    void *found[HSASAN_MAX_FRAMES + OWN_FRAMES];
    if (capacity > HSASAN_MAX_FRAMES)
        capacity = HSASAN_MAX_FRAMES;
    int count = unwind(found, (int)capacity + OWN_FRAMES), first = 0;
    while (first < count && (uintptr_t)found[first] != caller)
        first++;
    if (first >= count) {
        pcs[0] = caller;
        return 1;
    }
    uint32_t kept = 0;
    for (int i = first; i < count && kept < capacity; i++)
        if (!is_unseen((uintptr_t)found[i]))
            pcs[kept++] = (uintptr_t)found[i];
    return kept;
}
