/* The memory that C and Go share. layout.go holds these structs to their twins in the interposer. */
#ifndef HSASAN_CALL_H
#define HSASAN_CALL_H

#include "hsasan.h"

enum { HSASAN_MAX_WORDS = 16, HSASAN_MAX_HOOKS = 256, HSASAN_TOUCH_SLOTS = 4096, HSASAN_MAX_WATCHED = 1 << 16 };

struct hsasan_range {
    uintptr_t start, end;
};

/* One intercepted call, on the stack of the thread that made it. */
struct hsasan_call {
    uintptr_t args[HSASAN_MAX_WORDS];
    uintptr_t scratch[HSASAN_MAX_WORDS];
    uintptr_t real;
    uintptr_t result;
    struct hsasan_call *outer;
    uintptr_t *pcs;
    uint32_t frames, hook, thread, held;
    struct hsasan_range hold;
};

struct hsasan_shared {
    uintptr_t runtime;
    uintptr_t entries[HSASAN_MAX_HOOKS];
    uintptr_t saved[HSASAN_MAX_HOOKS];
    uint32_t stack_depth, watch_waits, failure_status, checks;
    uint32_t touches[HSASAN_TOUCH_SLOTS];
    uint32_t watched_version, watched_count;
    struct hsasan_range watched[HSASAN_MAX_WATCHED];
};

extern struct hsasan_shared hsasan_shared;

/* gate.c */

void hsasan_publish_entries(void);
/* Hands a call that did not come through an entry point to Go. False when Go cannot be entered. */
bool hsasan_raise(uint32_t hook, uintptr_t caller, const uintptr_t args[4], uintptr_t *result);
/* Swaps a mapping for one that allows nothing, if the call under way asked for that in place of its munmap. */
bool hsasan_hold_instead(void *start, size_t size);
/* Makes the calls nested in a runtime function count as that function's. */
extern HSASAN_THREAD_LOCAL struct hsasan_call *hsasan_outer;

/* release.c */

/* These follow interposer.release. */
enum hsasan_release {
    HSASAN_RELEASE_FREE,
    HSASAN_RELEASE_REALLOC,
    HSASAN_RELEASE_MUNMAP,
    HSASAN_RELEASE_MREMAP,
    HSASAN_RELEASE_MLOCKED /* ends only the pins of pin_mlocked */
};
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
