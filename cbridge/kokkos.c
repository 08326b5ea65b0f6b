/* The callbacks of Kokkos's tools interface. Kokkos asks one library for them with dlsym: the user's tool,
 * or else this one, which getenv names. Either way it gets ours, and they call the tool's. */
#include "call.h"
#include "zz_hooks.h"

#include <dlfcn.h>
#include <string.h>

/* Kokkos_Profiling_SpaceHandle, which is passed by value. */
struct space {
    char name[64];
};

static void raise_event(uint32_t hook, const char *label, const void *start, uint64_t size)
{
    const size_t longest = 200;
    uintptr_t ignored, args[4] = {(uintptr_t)label, label ? strnlen(label, longest) : 0, (uintptr_t)start, size};
    hsasan_raise(hook, 0, args, &ignored);
}

#define CONSTRUCTS(X) X(for) X(reduce) X(scan)

#define DEFINE(construct)                                                                          \
    static void (*tools_begin_parallel_##construct)(const char *, uint32_t, uint64_t *);           \
    static void begin_parallel_##construct(const char *label, uint32_t device, uint64_t *id)       \
    {                                                                                              \
        if (tools_begin_parallel_##construct)                                                      \
            tools_begin_parallel_##construct(label, device, id);                                   \
        raise_event(HOOK_kokkos_begin, label, NULL, 0);                                            \
    }                                                                                              \
    static void (*tools_end_parallel_##construct)(uint64_t);                                       \
    static void end_parallel_##construct(uint64_t id)                                              \
    {                                                                                              \
        raise_event(HOOK_kokkos_end, NULL, NULL, 0);                                               \
        if (tools_end_parallel_##construct)                                                        \
            tools_end_parallel_##construct(id);                                                    \
    }
CONSTRUCTS(DEFINE)

static void (*tools_allocate_data)(struct space, const char *, const void *, uint64_t);

static void allocate_data(struct space space, const char *label, const void *start, uint64_t size)
{
    raise_event(HOOK_kokkos_allocated, label, start, size);
    if (tools_allocate_data)
        tools_allocate_data(space, label, start, size);
}

/* Kokkos would otherwise wait for the device around each kernel, which hides races. The flag comes first in the settings. */
static void request_no_fences(uint32_t count, bool *requires_global_fencing) { *requires_global_fencing = false; }

void *hsasan_find_kokkos_callback(void *library, const char *name)
{
    /* A tool that chains others asks them in turn, and Kokkos has asked first. */
    static void *chosen;
    void *first = NULL, *found = dlsym(library, name);
    if (!hsasan_checks_are_on() || (!__atomic_compare_exchange_n(&chosen, &first, library, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST) && first != library))
        return found;

    void *ours = NULL;
#define OFFER(callback)                                                                            \
    if (!strcmp(name, "kokkosp_" #callback)) {                                                     \
        tools_##callback = found;                                                                  \
        ours = callback;                                                                           \
    }
#define OFFER_BOTH(construct) OFFER(begin_parallel_##construct) OFFER(end_parallel_##construct)
    CONSTRUCTS(OFFER_BOTH)
    OFFER(allocate_data)
    if (!found && !strcmp(name, "kokkosp_request_tool_settings") && hsasan_is_own(dlsym(library, "hsa_init")))
        ours = request_no_fences;
    if (ours)
        dlerror();
    return ours ? ours : found;
}
