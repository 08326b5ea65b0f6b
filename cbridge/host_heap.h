/* The bounds of malloc's blocks, for check_host_buffers. */
#ifndef HSASAN_HOST_HEAP_H
#define HSASAN_HOST_HEAP_H

#include "hsasan.h"

/* host_heap.c */

extern bool hsasan_heap_tracked;

/* Returns the block. `frame` is the frame address of the function that the program called. */
void *hsasan_track_block(void *block, size_t size, const uintptr_t *frame);
/* Returns its size, or 0 if it is not tracked. */
size_t hsasan_forget_block(void *block);

struct hsasan_block {
    uintptr_t start, end;
    uintptr_t caller; /* of the allocator, or 0 */
};
/* The block that a range starts in and runs past the end of. It is zero if there is none. */
struct hsasan_block hsasan_overrun_block(uintptr_t start, uintptr_t end);
/* Reports that, for a range that an OpenMP construct copies. */
void hsasan_check_host_range(const void *start, size_t size, bool written, const void *caller);

void hsasan_find_allocators(void);
typedef size_t (*hsasan_size_function)(void *);
/* The malloc_usable_size that ours stands in front of. */
hsasan_size_function hsasan_next_usable_size(void);

/* release.c */

/* Finds the next definition of each of the allocator's functions. False for a call that this has led to. */
bool hsasan_resolve_allocator(void);

#endif
