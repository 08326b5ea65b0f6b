/* Knows the bounds of malloc's blocks, for check_host_buffers. With that off, each function here is one jump.
 *
 * A byte of marks stands for 16 bytes of memory, which is malloc's alignment. It says whether a block starts there, and where
 * one ends. No two blocks share a byte, so nothing is locked, and a fork or a signal handler finds the marks in order. */
#include "host_heap.h"
#include "call.h"
#include "zz_hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { GRANULE = 16, STARTS = 0x80, END_OFFSET = 0x1f };
static const uintptr_t PAGE_SPAN = 4096 * GRANULE, LEAF_SPAN = 64 << 20, SPACE = (uintptr_t)1 << 47;

struct leaf {
    uint8_t marks[(64 << 20) / GRANULE];
    bool page_used[(64 << 20) / GRANULE / 4096]; /* lets a search pass over the middle of a large block */
};

/* Who allocated a block. Unwinding is not safe inside malloc, so this has only the caller, and the
 * stack above it, in which that of operator new is looked for if there is a report. */
struct origin {
    uintptr_t size, caller, stack[5];
};
enum { SETS = 1 << 15, WAYS = 8, SMALLEST_WITH_ORIGIN = 64 };

/* A block's address picks a set. Once all of its ways are taken, the smallest block there loses its origin. */
struct origins {
    uintptr_t starts[SETS][WAYS];
    struct origin ways[WAYS][SETS]; /* in this order, so that the later ways are seldom resident */
};

bool hsasan_heap_tracked;
static struct leaf **leaves;
static struct origins *origins;

static void *map(size_t size)
{
    long memory = syscall(SYS_mmap, NULL, size, (long)(PROT_READ | PROT_WRITE), (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE), -1L, 0L);
    return memory == -1 ? NULL : (void *)memory;
}

static struct leaf *leaf_at(uintptr_t address) { return address < SPACE ? __atomic_load_n(&leaves[address / LEAF_SPAN], __ATOMIC_ACQUIRE) : NULL; }

static uint8_t *mark_at(uintptr_t address)
{
    struct leaf *leaf = leaf_at(address);
    return leaf && leaf->page_used[address % LEAF_SPAN / PAGE_SPAN] ? &leaf->marks[address % LEAF_SPAN / GRANULE] : NULL;
}

static uint8_t *make_mark(uintptr_t address)
{
    struct leaf *leaf = leaf_at(address), *other = NULL;
    if (!leaf) {
        int error = errno;
        leaf = address < SPACE ? map(sizeof *leaf) : NULL;
        if (leaf && !__atomic_compare_exchange_n(&leaves[address / LEAF_SPAN], &other, leaf, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
            syscall(SYS_munmap, leaf, sizeof *leaf);
            leaf = other;
        }
        errno = error;
    }
    if (leaf && !leaf->page_used[address % LEAF_SPAN / PAGE_SPAN])
        leaf->page_used[address % LEAF_SPAN / PAGE_SPAN] = true;
    return mark_at(address);
}

/* The first granule from one on, and below a limit, that has a mark; or 0. */
static uintptr_t next_marked(uintptr_t at, uintptr_t limit)
{
    for (limit = limit < SPACE ? limit : SPACE; at < limit;) {
        const uint8_t *mark = mark_at(at);
        uintptr_t span = leaf_at(at) ? PAGE_SPAN : LEAF_SPAN, stop = at - at % span + span;
        for (; mark && at < stop && at < limit; at += GRANULE, mark++) {
            while ((uintptr_t)mark % 8 == 0 && at + 8 * GRANULE < stop && at < limit && !*(const uint64_t *)mark)
                at += 8 * GRANULE, mark += 8;
            if (*mark)
                return at < limit ? at : 0;
        }
        at = stop;
    }
    return 0;
}

static size_t set_of(uintptr_t start)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return (start * golden_ratio >> 32) % SETS;
}

/* Returns WAYS if there is none. */
static size_t way_of(size_t set, uintptr_t start)
{
    size_t way = 0;
    while (way < WAYS && __atomic_load_n(&origins->starts[set][way], __ATOMIC_RELAXED) != start)
        way++;
    return way;
}

static void drop_origin(uintptr_t start)
{
    size_t set = set_of(start), way = way_of(set, start);
    if (way < WAYS)
        __atomic_store_n(&origins->starts[set][way], 0, __ATOMIC_RELEASE);
}

static struct origin *claim_origin(uintptr_t start, size_t size)
{
    size_t set = set_of(start), smallest = 0;
    drop_origin(start); /* of a block that was freed unseen */
    for (size_t way = 0; way < WAYS; way++) {
        uintptr_t *slot = &origins->starts[set][way], vacant = 0;
        if (!__atomic_load_n(slot, __ATOMIC_RELAXED) && __atomic_compare_exchange_n(slot, &vacant, start, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return &origins->ways[way][set];
        if (origins->ways[way][set].size < origins->ways[smallest][set].size)
            smallest = way;
    }
    if (size <= origins->ways[smallest][set].size)
        return NULL;
    __atomic_store_n(&origins->starts[set][smallest], start, __ATOMIC_RELAXED);
    return &origins->ways[smallest][set];
}

void *hsasan_track_block(void *block, size_t size, const uintptr_t *frame)
{
    uintptr_t start = (uintptr_t)block, last = start + size - 1;
    uint8_t *first_mark, *last_mark;
    if (!block || !size || !(first_mark = make_mark(start)) || !(last_mark = make_mark(last)))
        return block;
    /* A library that is bound straight to libc frees blocks unseen. */
    for (uintptr_t stale = start; (stale = next_marked(stale, last + 1));)
        *mark_at(stale) = 0;
    *last_mark = last % GRANULE + 1;
    *first_mark |= STARTS;
    struct origin *origin = size >= SMALLEST_WITH_ORIGIN ? claim_origin(start, size) : NULL;
    if (origin) {
        *origin = (struct origin){.size = size, .caller = frame[1]};
        for (size_t i = 0; i < HSASAN_LENGTH(origin->stack); i++)
            origin->stack[i] = frame[2 + i];
    }
    return block;
}

size_t hsasan_forget_block(void *block)
{
    uintptr_t start = (uintptr_t)block;
    uint8_t *first_mark = mark_at(start);
    if (!first_mark || !(*first_mark & STARTS))
        return 0;
    *first_mark &= END_OFFSET;
    uintptr_t last = next_marked(start, SPACE);
    if (!last)
        return 0;
    size_t size = last - start + (*mark_at(last) & END_OFFSET);
    *mark_at(last) = 0;
    if (size >= SMALLEST_WITH_ORIGIN)
        drop_origin(start);
    return size;
}

static bool follows_call(uintptr_t pc)
{
    const uint8_t direct = 0xe8, indirect = 0xff, *code = (const uint8_t *)pc;
    return pc > 6 && hsasan_image_at(code - 6).segment_end >= pc && (code[-5] == direct || code[-6] == indirect);
}

static uintptr_t allocator_of(uintptr_t start)
{
    size_t set = set_of(start), way = way_of(set, start);
    if (way == WAYS)
        return 0;
    struct origin origin = origins->ways[way][set];
    Dl_info function;
    if (dladdr((void *)origin.caller, &function) && function.dli_sname && hsasan_after_prefix(function.dli_sname, "_Zn"))
        for (size_t i = 0; i < HSASAN_LENGTH(origin.stack); i++)
            if (follows_call(origin.stack[i]))
                return origin.stack[i];
    return origin.caller;
}

struct hsasan_block hsasan_overrun_block(uintptr_t start, uintptr_t end)
{
    struct hsasan_block none = {0};
    uintptr_t first = start - start % GRANULE, at = hsasan_heap_tracked ? next_marked(first, end) : 0;
    if (at == first && at && *mark_at(at) == STARTS)
        at = next_marked(at + GRANULE, end);
    uint8_t mark = at ? *mark_at(at) : 0;
    uintptr_t block_end = at + (mark & END_OFFSET);
    if (!mark || (mark & STARTS && at != first) || block_end >= end)
        return none;
    for (const uint8_t *earlier; first; first -= GRANULE) {
        if (!(earlier = mark_at(first)))
            first -= first % PAGE_SPAN - (first < PAGE_SPAN ? GRANULE : 0);
        else if (*earlier & STARTS)
            return (struct hsasan_block){first, block_end, allocator_of(first)};
        else if (*earlier && first != at)
            break;
    }
    return none;
}

void hsasan_check_host_range(const void *start, size_t size, bool written, const void *caller)
{
    uintptr_t ignored, args[4] = {(uintptr_t)start, size, written};
    if (hsasan_overrun_block(args[0], args[0] + size).start && hsasan_start())
        hsasan_raise(HOOK_host_range, (uintptr_t)caller, args, &ignored);
}

/* A row is a function, its parameters and arguments, and the size that it allocates. */
#define ALLOCATORS(X)                                                                              \
    X(malloc, (size_t size), (size), size)                                                         \
    X(calloc, (size_t count, size_t size), (count, size), count * size)                            \
    X(memalign, (size_t alignment, size_t size), (alignment, size), size)                          \
    X(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)

/* The first call finds the next definitions. What dlsym would allocate meanwhile, it can do without. */
#define DEFINE(name, parameters, arguments, bytes)                                                 \
    static void *first_##name parameters;                                                          \
    static void *(*next_##name)parameters, *(*chosen_##name)parameters = first_##name;             \
    static void *first_##name parameters { return hsasan_resolve_allocator() ? next_##name arguments : NULL; } \
    static void *tracked_##name parameters { return hsasan_track_block(next_##name arguments, bytes, __builtin_frame_address(0)); } \
    HSASAN_EXPORT void *name parameters { return chosen_##name arguments; }
ALLOCATORS(DEFINE)

static int (*next_posix_memalign)(void **, size_t, size_t);
static size_t (*next_usable_size)(void *);

static __attribute__((noinline)) int tracked_posix_memalign(void **result, size_t alignment, size_t size)
{
    int error = next_posix_memalign(result, alignment, size);
    if (!error)
        hsasan_track_block(*result, size, __builtin_frame_address(0));
    return error;
}

HSASAN_EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
    if (!next_posix_memalign && !hsasan_resolve_allocator())
        return ENOMEM;
    return hsasan_heap_tracked ? tracked_posix_memalign(result, alignment, size) : next_posix_memalign(result, alignment, size);
}

/* A program that asks may use all that it is told of. */
HSASAN_EXPORT size_t malloc_usable_size(void *block)
{
    if (!next_usable_size && !hsasan_resolve_allocator())
        return 0;
    if (hsasan_heap_tracked)
        hsasan_forget_block(block);
    return next_usable_size(block);
}

hsasan_size_function hsasan_next_usable_size(void) { return next_usable_size; }

void hsasan_find_allocators(void)
{
#define FIND(name, ...) chosen_##name = next_##name = dlsym(RTLD_NEXT, #name);
    ALLOCATORS(FIND)
    next_posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
    next_usable_size = dlsym(RTLD_NEXT, "malloc_usable_size");
}

/* False if the program, or a library ahead of ours, has its own allocator. */
static bool sees_frees(void)
{
    void *(*allocate)(size_t) = dlsym(RTLD_DEFAULT, "malloc");
    void (*release)(void *) = dlsym(RTLD_DEFAULT, "free");
    void *block = hsasan_track_block(allocate(1), 1, __builtin_frame_address(0));
    release(block);
    return block && !hsasan_forget_block(block);
}

/* Other allocators resize and free blocks through functions of their own. */
__attribute__((constructor)) static void start_tracking(void)
{
    const char *options = hsasan_users_variable("HSASAN_OPTIONS");
    if (!options || !hsasan_host_buffers_option(options) || !hsasan_resolve_allocator() ||
        hsasan_image_at(next_malloc).start != hsasan_image_at(gnu_get_libc_version()).start)
        return;
    leaves = map(SPACE / LEAF_SPAN * sizeof *leaves);
    origins = map(sizeof *origins);
    if (!leaves || !origins)
        return;
    hsasan_heap_tracked = true;
    if (!(hsasan_heap_tracked = sees_frees()))
        return;
#define TRACK(name, ...) chosen_##name = tracked_##name;
    ALLOCATORS(TRACK)
}
