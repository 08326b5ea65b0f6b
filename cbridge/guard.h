/* guard.c */
#ifndef HSASAN_GUARD_H
#define HSASAN_GUARD_H

#include "call.h"

#include <ucontext.h>

/* Deals with a fault on a page that may be protected for detect_races. True if the instruction is to run again. */
bool hsasan_guard_fault(uintptr_t address, ucontext_t *context, bool on_goroutine);

static inline bool hsasan_guarding(void)
{
    return __builtin_expect(__atomic_load_n(&hsasan_shared.guards_claimed, __ATOMIC_RELAXED) != 0, 0);
}

/* Comes before the kernel is given a range, where it would fail on a protected page instead of faulting. */
void hsasan_guard_passing(const void *start, size_t size, enum hsasan_passing how, const void *caller);

#endif
