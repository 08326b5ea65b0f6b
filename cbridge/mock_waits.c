/* A waiting thread must not take a core from the kernel that it waits for. ROCr spins for 200 us before it sleeps,
 * and throughout for a signal that has no event, as HIP 7's have. So the wait is done here first. */
#include "mock_waits.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "_cgo_export.h"
#include "mock_hooks.h"

struct mock_waits mock_waits;

enum { SIGNAL, CONDITION, COMPARED, TIMEOUT };

/* The start of amd_signal_t. */
struct signal {
    int64_t kind, value;
};

static bool is_over(const uintptr_t *arguments)
{
    enum { EQUAL, NOT_EQUAL, LESS, AT_LEAST };
    int64_t value = __atomic_load_n(&((struct signal *)arguments[SIGNAL])->value, __ATOMIC_SEQ_CST), compared = arguments[COMPARED];
    switch ((uint32_t)arguments[CONDITION]) {
    case EQUAL:
        return value == compared;
    case NOT_EQUAL:
        return value != compared;
    case LESS:
        return value < compared;
    case AT_LEAST:
        return value >= compared;
    default:
        return true;
    }
}

/* The mock's timestamps, and so a wait's timeout, are in nanoseconds too. */
static uint64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static void sleep_until_rung(const uintptr_t *arguments, uint64_t at_most)
{
    struct mock_bell *bell = &mock_waits.bells[arguments[SIGNAL] % MOCK_BELLS];
    __atomic_add_fetch(&bell->sleepers, 1, __ATOMIC_SEQ_CST);
    uint32_t rings = __atomic_load_n(&bell->rings, __ATOMIC_SEQ_CST);
    if (!is_over(arguments))
        syscall(SYS_futex, &bell->rings, FUTEX_WAIT_PRIVATE, rings, &(struct timespec){.tv_nsec = at_most}, NULL, 0);
    __atomic_sub_fetch(&bell->sleepers, 1, __ATOMIC_SEQ_CST);
}

void hsasan_mock_wake(uintptr_t signal)
{
    struct mock_bell *bell = &mock_waits.bells[signal % MOCK_BELLS];
    if (__atomic_load_n(&bell->sleepers, __ATOMIC_SEQ_CST)) {
        __atomic_add_fetch(&bell->rings, 1, __ATOMIC_SEQ_CST);
        syscall(SYS_futex, &bell->rings, FUTEX_WAKE_PRIVATE, INT32_MAX);
    }
}

void hsasan_mock_await(uintptr_t arguments[5])
{
    /* No bell tells of a change by a kernel's plain store, by the runtime itself or by another process. */
    const uint64_t longest_sleep = 1000000;
    if (!hsasan_mock_active() || !arguments[SIGNAL] || !arguments[TIMEOUT] || is_over(arguments))
        return;
    int saved = errno;
    uint64_t began = nanoseconds(), waited = 0, timeout = arguments[TIMEOUT];
    for (; waited < timeout && !is_over(arguments); waited = nanoseconds() - began) {
        if (waited < mock_waits.spin_nanoseconds)
            __builtin_ia32_pause();
        else if (MOCK_CALL(goMockIsBusy(), false))
            sleep_until_rung(arguments, timeout - waited < longest_sleep ? timeout - waited : longest_sleep);
        else
            break;
    }
    if (timeout != UINT64_MAX)
        arguments[TIMEOUT] = waited < timeout ? timeout - waited : 0;
    errno = saved;
}
