/* The threads that Go starts for us. They must not outlive the program's own. */
#include "hsasan.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The linker sends this library's calls of pthread_create to __wrap_pthread_create. */
extern __typeof__(pthread_create) __real_pthread_create;

struct task {
    void *(*run)(void *);
    void *argument;
};

static unsigned started, finished;

static void *run_task(void *data)
{
    struct task task = *(struct task *)data;
    free(data);
    prctl(PR_SET_NAME, "hsasan");
    hsasan_ignore_leaks(true);
    __atomic_add_fetch(&started, 1, __ATOMIC_SEQ_CST);
    void *result = task.run(task.argument);
    __atomic_add_fetch(&finished, 1, __ATOMIC_SEQ_CST);
    return result;
}

/* Go aborts when it cannot have a thread, without saying whose it was. */
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument)
{
    __typeof__(pthread_create) *create = hsasan_unwatched_pthread_create() ?: __real_pthread_create;
    int error = ENOMEM;
    struct task *task = malloc(sizeof *task);
    for (int tries = 0; task && tries < 20; tries++) {
        *task = (struct task){run, argument};
        if ((error = create(thread, attributes, run_task, task)) == 0)
            return 0;
        usleep(1000 * tries);
    }
    hsasan_say("cannot start a thread of its own (%s). This is no bug in the program; "
               "raise ulimit -u or ulimit -v, or lower ulimit -s.", strerror(error));
    hsasan_die(HSASAN_EXIT_INTERNAL);
}

/* Includes a main thread that has ended. It is 0 if /proc cannot be read. */
static unsigned count_all_threads(void)
{
    char status[8192] = "";
    int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    const char *line = read(file, status, sizeof status - 1) > 0 ? strstr(status, "\nThreads:") : NULL;
    close(file);
    return line ? strtoul(line + strlen("\nThreads:"), NULL, 10) : 0;
}

static bool only_ours_remain(void)
{
    /* Read in this order, a thread that starts or ends meanwhile can only delay the answer. */
    unsigned ours = __atomic_load_n(&started, __ATOMIC_SEQ_CST), all = count_all_threads();
    ours -= __atomic_load_n(&finished, __ATOMIC_SEQ_CST);
    return all == ours + 1;
}

/* libc calls exit when the last thread ends, which ours never do. */
static void *exit_after_the_program(void *unused)
{
    while (!only_ours_remain())
        usleep(10000);
    exit(0);
}

enum { MAIN_ENDED = 1, GO_STARTED = 2 };

static void note(unsigned event)
{
    static unsigned events;
    if (__atomic_or_fetch(&events, event, __ATOMIC_SEQ_CST) != (MAIN_ENDED | GO_STARTED) || !hsasan_running())
        return;
    pthread_t watcher;
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    __wrap_pthread_create(&watcher, NULL, exit_after_the_program, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void hsasan_watch_last_thread(void) { note(GO_STARTED); }

static void on_main_thread_end(void *unused) { note(MAIN_ENDED); }

/* A key's destructor runs if the main thread calls pthread_exit, but not if it calls exit. */
__attribute__((constructor)) static void watch_main_thread(void)
{
    static pthread_key_t key;
    if (gettid() == getpid() && pthread_key_create(&key, on_main_thread_end) == 0)
        pthread_setspecific(key, &key);
}
