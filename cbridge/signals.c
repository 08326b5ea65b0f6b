/* Keeps the program's signal handling working beside Go's.
 *
 * Go's own sigaction calls never reach the kernel. One handler of ours takes the fault signals and
 * passes each to Go, to the interposer or to the program. It also takes those of stop_signals.c.
 * Every other handler gets SA_ONSTACK, because it may now interrupt a thread that is on a small
 * goroutine stack. */
#include "call.h"
#include "guard.h"
#include "zz_hooks.h"

#include <errno.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

extern char hsasan_go_text_start[] __attribute__((weak, visibility("hidden")));
extern char hsasan_go_text_end[] __attribute__((weak, visibility("hidden")));

static bool adopted;
static struct sigaction go_actions[NSIG];
static struct sigaction program_actions[NSIG]; /* for the signals that we stand in for */
static bool moved_on_stack[NSIG];

static int next_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    return HSASAN_NEXT(sigaction)(number, action, old);
}

static bool is_fault(int number) { return number == SIGSEGV || number == SIGBUS || number == SIGFPE; }

static bool is_stop(int number) { return number == SIGQUIT || number == SIGTERM; }

/* Whether our handler takes the place of an action. */
static bool stands_in_for(int number, const struct sigaction *action)
{
    return is_fault(number) || (is_stop(number) && action->sa_handler == SIG_DFL);
}

void hsasan_act_by_default(int number)
{
    next_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    kill(getpid(), number);
}

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void pass_to_program(int number, siginfo_t *info, void *context)
{
    struct sigaction action = program_actions[number];
    bool sent = info->si_code <= 0;
    if (action.sa_handler == SIG_IGN && sent)
        return;
    if (!has_handler(&action)) {
        /* A fault happens again on return, and then has its default effect. */
        next_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (sent)
            raise(number);
        return;
    }
    if (action.sa_flags & SA_RESETHAND)
        program_actions[number] = (struct sigaction){.sa_handler = SIG_DFL};
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, context);
    else
        action.sa_handler(number);
}

struct fault {
    uintptr_t pc, args[4], resume;
};

static void explain_fault(void *data)
{
    struct fault *fault = data;
    hsasan_raise(HOOK_cpu_fault, fault->pc, fault->args, &fault->resume);
}

static struct hsasan_range translated;

void hsasan_note_translated_code(uintptr_t start, uintptr_t end) { translated = (struct hsasan_range){start, end}; }

/* Translated kernels run on a goroutine, and Go turns their faults into panics as it does its own. */
static bool runs_on_goroutine(uintptr_t pc)
{
    return (pc >= (uintptr_t)hsasan_go_text_start && pc < (uintptr_t)hsasan_go_text_end) ||
           (pc >= translated.start && pc < translated.end);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uintptr_t pc = registers[REG_RIP];
    if (is_stop(number)) {
        hsasan_on_stop(number, info, !runs_on_goroutine(pc));
        return;
    }
    if (number == SIGSEGV && info->si_code == SEGV_ACCERR && hsasan_guard_fault((uintptr_t)info->si_addr, context, runs_on_goroutine(pc)))
        return;
    if (info->si_code > 0 && runs_on_goroutine(pc)) {
        go_actions[number].sa_sigaction(number, info, context);
        return;
    }
    if (number == SIGSEGV && (info->si_code == SEGV_MAPERR || info->si_code == SEGV_ACCERR)) {
        const greg_t write_bit = 2;
        struct fault fault = {.pc = pc, .args = {
            (uintptr_t)info->si_addr, (registers[REG_ERR] & write_bit) != 0, has_handler(&program_actions[number]),
        }};
        int saved = errno;
        hsasan_call_with_room(explain_fault, &fault, &((ucontext_t *)context)->uc_stack);
        errno = saved;
        if (fault.resume)
            return;
    }
    pass_to_program(number, info, context);
}

/* Installs what we run in place of the program's action. */
static int install(int number, const struct sigaction *wanted)
{
    struct sigaction action = *wanted;
    if (stands_in_for(number, wanted)) {
        program_actions[number] = action;
        action.sa_flags |= is_stop(number) ? SA_NODEFER | SA_RESTART : 0;
        action.sa_sigaction = on_signal;
        action.sa_flags = (action.sa_flags & (SA_NODEFER | SA_RESTART)) | SA_SIGINFO;
    }
    moved_on_stack[number] = has_handler(&action) && !(action.sa_flags & SA_ONSTACK);
    if (moved_on_stack[number])
        action.sa_flags |= SA_ONSTACK;
    return next_sigaction(number, &action, NULL);
}

/* Takes over an action that reached the kernel without us. */
static void adopt(int number)
{
    struct sigaction action;
    if (next_sigaction(number, NULL, &action) != 0 || action.sa_sigaction == on_signal)
        return;
    moved_on_stack[number] = false;
    if (stands_in_for(number, &action) || has_handler(&action))
        install(number, &action);
}

/* The dynamic linker may be locked by the time that Go's threads need this. */
void hsasan_prepare_signals(void) { next_sigaction(SIGSEGV, NULL, NULL); }

void hsasan_adopt_signals(void)
{
    __atomic_store_n(&adopted, true, __ATOMIC_SEQ_CST);
    for (int number = 1; number < NSIG; number++)
        adopt(number);
}

/* The linker sends the calls of Go's runtime here, and only those. */
int __wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (old)
        *old = go_actions[number];
    if (action)
        go_actions[number] = *action;
    return 0;
}

HSASAN_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction before;
    if (!__atomic_load_n(&adopted, __ATOMIC_ACQUIRE))
        return next_sigaction(number, action, old);
    if (next_sigaction(number, NULL, &before) != 0)
        return -1;
    if (before.sa_sigaction == on_signal)
        before = program_actions[number];
    else if (moved_on_stack[number])
        before.sa_flags &= ~SA_ONSTACK;
    if (action && install(number, action) != 0)
        return -1;
    if (old)
        *old = before;
    return 0;
}

/* glibc's simpler calls do not go through the exported sigaction. */
static sighandler_t set_handler(sighandler_t (*next)(int, sighandler_t), int number, sighandler_t handler)
{
    sighandler_t old = next(number, handler);
    if (old == SIG_ERR || !__atomic_load_n(&adopted, __ATOMIC_ACQUIRE))
        return old;
    if ((void *)old == (void *)on_signal)
        old = program_actions[number].sa_handler;
    adopt(number);
    return old;
}

#define HANDLER_SETTER(name)                                                                       \
    HSASAN_EXPORT sighandler_t hook_##name(int, sighandler_t) __asm__(#name);                      \
    sighandler_t hook_##name(int number, sighandler_t handler)                                     \
    {                                                                                              \
        static void *next;                                                                         \
        return set_handler(hsasan_next(&next, #name), number, handler);                            \
    }

HANDLER_SETTER(signal)
HANDLER_SETTER(bsd_signal)
HANDLER_SETTER(sysv_signal)
HANDLER_SETTER(__sysv_signal)
HANDLER_SETTER(sigset)
