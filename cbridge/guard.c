/* The part of interposer/internal/guard that cannot be Go: faults on the pages that it protects, fork, and signal masks. */
#include "guard.h"
#include "zz_hooks.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FOR_EACH_REGION(slot)                                                                      \
    for (uint32_t slot = 0; slot < __atomic_load_n(&hsasan_shared.guard_count, __ATOMIC_ACQUIRE); slot++) \
        if (state_of(slot) & HSASAN_GUARD_LIVE)

static uint32_t state_of(uint32_t slot) { return __atomic_load_n(&hsasan_shared.guard_states[slot], __ATOMIC_ACQUIRE); }

static bool overlaps(uint32_t slot, uintptr_t start, size_t size)
{
    struct hsasan_range region = hsasan_shared.guards[slot];
    return start < region.end && (start >= region.start || region.start - start < size);
}

/* The states of the regions in a range, or-ed. */
static uint32_t states_in(uintptr_t start, size_t size)
{
    uint32_t states = 0;
    FOR_EACH_REGION(slot)
        states |= overlaps(slot, start, size) ? state_of(slot) : 0;
    return states;
}

/* For when Go cannot be asked: the access is then a runtime's, or our own. */
static void force_open(uintptr_t start, size_t size)
{
    FOR_EACH_REGION(slot) {
        struct hsasan_range region = hsasan_shared.guards[slot];
        if (!overlaps(slot, start, size) || !(state_of(slot) & HSASAN_GUARD_CLAIMED))
            continue;
        mprotect((void *)region.start, region.end - region.start, PROT_READ | PROT_WRITE);
        __atomic_or_fetch(&hsasan_shared.guard_states[slot], HSASAN_GUARD_FORCED, __ATOMIC_SEQ_CST);
        __atomic_add_fetch(&hsasan_shared.guards_forced, 1, __ATOMIC_SEQ_CST);
    }
}

struct fault {
    uintptr_t pc, args[4], heard;
    bool asked;
};

static void ask(void *data)
{
    struct fault *fault = data;
    fault->asked = hsasan_raise(HOOK_guard_fault, fault->pc, fault->args, &fault->heard);
}

static HSASAN_THREAD_LOCAL struct {
    uintptr_t address;
    unsigned count;
} last;

/* A fault that is none of ours may still have been, until another thread opened the page. Only one that keeps coming is the program's. */
static bool deserves_retry(uintptr_t address, unsigned most)
{
    last.count = address == last.address && last.count <= most ? last.count + 1 : 1;
    last.address = address;
    return last.count <= most;
}

bool hsasan_guard_fault(uintptr_t address, ucontext_t *context, bool on_goroutine)
{
    enum { WRITE_BIT = 2, RETRIES_INSIDE = 64, RETRIES_OUTSIDE = 1 };
    if (!__atomic_load_n(&hsasan_shared.guard_count, __ATOMIC_RELAXED))
        return false;
    const greg_t *registers = context->uc_mcontext.gregs;
    struct fault fault = {.pc = registers[REG_RIP], .args = {address, (registers[REG_ERR] & WRITE_BIT) != 0}};
    uint32_t state = states_in(address, 1);
    int saved = errno;
    if (state && !on_goroutine && !hsasan_inside()) {
        hsasan_call_with_room(ask, &fault, &context->uc_stack);
        if (context->uc_stack.ss_flags & SS_DISABLE) /* the return would take away the signal stack that Go's first call gave the thread */
            sigaltstack(NULL, &context->uc_stack);
    }
    if (!fault.asked)
        force_open(address, 1);
    errno = saved;
    if (fault.heard || (!fault.asked && state & HSASAN_GUARD_CLAIMED))
        last.count = 0;
    return deserves_retry(address, state ? RETRIES_INSIDE : RETRIES_OUTSIDE);
}

void hsasan_guard_passing(const void *start, size_t size, enum hsasan_passing how, const void *caller)
{
    static HSASAN_THREAD_LOCAL bool busy;
    if (!size || busy || !(states_in((uintptr_t)start, size) & HSASAN_GUARD_CLAIMED))
        return;
    int saved = errno;
    uintptr_t ignored;
    busy = true;
    if (hsasan_inside() || !hsasan_raise(HOOK_guard_passing, (uintptr_t)caller, (uintptr_t[4]){(uintptr_t)start, size, how}, &ignored))
        force_open((uintptr_t)start, size);
    busy = false;
    errno = saved;
}

/* A child gets a copy of the memory that was private until Go mapped it twice. */
static void unshare_in_child(void)
{
    hsasan_shared.guards_claimed = 0;
    FOR_EACH_REGION(slot) {
        void *start = (void *)hsasan_shared.guards[slot].start;
        size_t size = hsasan_shared.guards[slot].end - (uintptr_t)start;
        uint32_t state = __atomic_exchange_n(&hsasan_shared.guard_states[slot], 0, __ATOMIC_RELAXED);
        /* It fails on what the runtime keeps from children. */
        if (mprotect(start, size, PROT_READ | PROT_WRITE) != 0 || !(state & HSASAN_GUARD_PRIVATE))
            continue;
        void *copy = (void *)syscall(SYS_mmap, NULL, size, (long)(PROT_READ | PROT_WRITE), (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
        if (copy != MAP_FAILED)
            syscall(SYS_mremap, memcpy(copy, start, size), size, size, (long)(MREMAP_MAYMOVE | MREMAP_FIXED), start);
    }
    hsasan_shared.guard_count = 0;
}

/* A thread that faults with SIGSEGV blocked ends the process. Threads block signals before Go has read the options. */
static const sigset_t *without_faults(int how, const sigset_t *set, sigset_t *room)
{
    if (!set || how == SIG_UNBLOCK || sigismember(set, SIGSEGV) != 1)
        return set;
    const char *options = hsasan_users_variable("HSASAN_OPTIONS");
    if (!options || !(strcasestr(options, "races") || strcasestr(options, "thorough")))
        return set;
    *room = *set;
    sigdelset(room, SIGSEGV);
    return room;
}

HSASAN_EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    sigset_t room;
    return HSASAN_NEXT(pthread_sigmask)(how, without_faults(how, set, &room), old);
}

HSASAN_EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    sigset_t room;
    return HSASAN_NEXT(sigprocmask)(how, without_faults(how, set, &room), old);
}

/* Both are first called in signal handlers, where the dynamic linker must not be asked. */
__attribute__((constructor)) static void prepare_guards(void)
{
    pthread_sigmask(SIG_BLOCK, NULL, NULL);
    sigprocmask(SIG_BLOCK, NULL, NULL);
    pthread_atfork(NULL, NULL, unshare_in_child);
}
