/* How a thread that waits for a signal sleeps while the mock works, and is woken. */
#ifndef HSASAN_MOCK_WAITS_H
#define HSASAN_MOCK_WAITS_H

#include <stdint.h>

enum { MOCK_BELLS = 31 };

/* A signal has the bell at its handle modulo MOCK_BELLS. */
struct mock_bell {
    uint32_t rings; /* a futex word */
    uint32_t sleepers;
};

struct mock_waits {
    uint64_t spin_nanoseconds;
    struct mock_bell bells[MOCK_BELLS];
};

extern struct mock_waits mock_waits;

/* Takes the arguments of hsa_signal_wait_*, and returns once that would, or the mock has nothing to do.
 * It takes the time that has passed off the timeout. */
void hsasan_mock_await(uintptr_t arguments[5]);

/* Precedes the host's change to a signal, which is over before a sleeper can look. */
void hsasan_mock_wake(uintptr_t signal);

#endif
