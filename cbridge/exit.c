/* The checks at exit, and the exit status of a run that reported. */
#include "call.h"
#include "gpu_code.h"
#include "zz_hooks.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static pid_t owner;

static int exit_status;
static bool kernels_left;

static uintptr_t raise_event(uint32_t hook)
{
    uintptr_t result;
    hsasan_raise(hook, 0, (uintptr_t[4]){0}, &result);
    return result;
}

void hsasan_die(int status)
{
    /* What the program printed helps to read the report, but another thread may hold the lock. */
    if (ftrylockfile(stdout) == 0)
        fflush_unlocked(stdout);
    if (status < 0)
        abort();
    for (;;)
        syscall(SYS_exit_group, status);
}

/* A vfork child shares our memory, but not our verdict. */
static int verdict(int status)
{
    uint32_t failure = __atomic_load_n(&hsasan_shared.failure_status, __ATOMIC_RELAXED);
    return failure && (status & 0xff) == 0 && getpid() == owner ? (int)failure : status;
}

static void before_destructors(int status, void *unused)
{
    exit_status = status;
    kernels_left = raise_event(HOOK_exiting);
}

bool hsasan_exits_under_kernels(void) { return kernels_left; }

static void *end_stalled_exit(void *unused)
{
    do
        sleep(1);
    while (!raise_event(HOOK_exit_stalled));
    fflush(NULL);
    hsasan_die(verdict(exit_status));
}

/* This follows the program's own destructors. HIP's, which come later, wait for every kernel. */
__attribute__((destructor)) static void before_libraries_destructors(void)
{
    pthread_t watchdog;
    if (kernels_left)
        pthread_create(&watchdog, NULL, end_stalled_exit, NULL);
}

static void after_destructors(int status, void *unused)
{
    (void)unused;
    bool nothing_ran = hsasan_nothing_ran();
    raise_event(HOOK_exited);
    int ending = nothing_ran && !hsasan_shared.failure_status ? HSASAN_EXIT_UNSUPPORTED : verdict(status);
    if (ending != status) {
        fflush(NULL);
        hsasan_die(ending);
    }
}

/* Registered this early and for no library in particular, it runs after every destructor. */
__attribute__((constructor)) static void register_last_handler(void) { on_exit(after_destructors, NULL); }

static void register_first_handler(void)
{
    owner = getpid();
    on_exit(before_destructors, NULL);
}

/* Called once the runtime is loaded, so that the handler runs while the runtime still works. */
void hsasan_watch_exit(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_first_handler);
}

HSASAN_EXPORT void _exit(int status)
{
    for (;;)
        syscall(SYS_exit_group, verdict(status));
}

HSASAN_EXPORT void _Exit(int status) { _exit(status); }
