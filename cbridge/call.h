/* What the C files that work with Go's memory share. interposer.Call and interposer.Shared explain the fields. */
#ifndef HSASAN_CALL_H
#define HSASAN_CALL_H

#include "hsasan.h"
#include "zz_structs.h"

#define HSASAN_LENGTH(array) (sizeof(array) / sizeof *(array))

extern struct hsasan_shared hsasan_shared;

/* gate.c */

void hsasan_publish_entries(void);
/* Hands a call that did not come through an entry point to Go. False when Go cannot be entered. */
bool hsasan_raise(uint32_t hook, uintptr_t caller, const uintptr_t args[4], uintptr_t *result);
/* Swaps a mapping for one that allows nothing, if the call under way asked for that in place of its munmap. */
bool hsasan_hold_instead(void *start, size_t size);
/* Where the call under way wants an anonymous mapping of this size, or null. */
void *hsasan_wanted_address(size_t size);
/* Makes the calls nested in a runtime function count as that function's. */
extern HSASAN_THREAD_LOCAL struct hsasan_call *hsasan_outer;

/* release.c */

static inline bool hsasan_anything_pinned(void)
{
    return __builtin_expect(__atomic_load_n(&hsasan_shared.watched_count, __ATOMIC_RELAXED) != 0, 0);
}
void hsasan_releasing(const void *start, size_t size, enum hsasan_release how, const void *caller);

/* mlock.c */

/* The mlocked range that holds an address, or an empty one. */
struct hsasan_range hsasan_mlocked(uintptr_t address);
void hsasan_remember_mlocked(const void *start, size_t size);
void hsasan_forget_mlocked(const void *start, size_t size);
/* For pages that are being unlocked or replaced: also ends the pins of pin_mlocked on them. */
void hsasan_end_mlocked(const void *start, size_t size, const void *caller);

#endif
