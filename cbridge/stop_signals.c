/* Has Go say where running kernels are, on a SIGQUIT or SIGTERM that the program leaves at its default.
 *
 * The interrupted thread is usually inside a call of ours, so another thread does the printing. */
#include "hsasan.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The interrupted thread may hold a lock that the printing needs. */
enum { PATIENCE_SECONDS = 5 };

static pid_t listener;
static sem_t raised;
static unsigned pending; /* a bit for each signal */

void hsasan_listen_for_stops(void)
{
    sem_init(&raised, 0, 0);
    __atomic_store_n(&listener, getpid(), __ATOMIC_RELEASE);
}

static bool is_pending(int number) { return __atomic_load_n(&pending, __ATOMIC_ACQUIRE) & 1u << number; }

/* libc's timer_create is not safe in a handler. */
static void repeat_later(int number)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    int timer;
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
        syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){.it_value.tv_sec = PATIENCE_SECONDS}, NULL);
}

void hsasan_on_stop(int number, const siginfo_t *info, bool may_wait)
{
    int saved = errno;
    if (__atomic_load_n(&listener, __ATOMIC_ACQUIRE) != getpid() || (info->si_code == SI_TIMER && is_pending(number))) {
        hsasan_act_by_default(number);
    } else if (!(__atomic_fetch_or(&pending, 1u << number, __ATOMIC_ACQ_REL) & 1u << number)) {
        if (number == SIGTERM)
            repeat_later(number);
        sem_post(&raised);
    }
    /* The program must not run on from a signal that ends it. */
    for (int waited = 0; may_wait && is_pending(number) && waited < 2000 * PATIENCE_SECONDS; waited++)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000000}, NULL);
    errno = saved;
}

int hsasan_await_stop(void)
{
    while (sem_wait(&raised) != 0)
        continue;
    return is_pending(SIGQUIT) ? SIGQUIT : SIGTERM;
}

void hsasan_answer_stop(int number, bool shown)
{
    if (number == SIGTERM || !shown)
        hsasan_act_by_default(number);
    __atomic_fetch_and(&pending, ~(1u << number), __ATOMIC_RELEASE);
}
