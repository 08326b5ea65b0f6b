/* Starts the Go runtime at the first use of a GPU runtime, so that other processes never pay for it. */
#include "call.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include "_cgo_export.h"

enum state { IDLE, STARTING, RUNNING, ASIDE };
static enum state state;
static bool mock, forked;
static HSASAN_THREAD_LOCAL bool starting_here;

/* Weak, because cgo links this file once without defer.ld. */
typedef void (*constructor)(int, char **, char **);
extern constructor hsasan_go_init_start[] __attribute__((weak, visibility("hidden")));
extern constructor hsasan_go_init_end[] __attribute__((weak, visibility("hidden")));

static enum state current(void) { return __atomic_load_n(&state, __ATOMIC_ACQUIRE); }
static void become(enum state next) { __atomic_store_n(&state, next, __ATOMIC_RELEASE); }

bool hsasan_running(void) { return current() == RUNNING; }
bool hsasan_mock_active(void) { return hsasan_running() && mock; }

void hsasan_say(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (hsasan_has_stderr())
        dprintf(STDERR_FILENO, "==%d==hsasan: %s\n", getpid(), text);
}

/* Go's threads do not survive fork, so such a child forwards every call from C. */
static void in_forked_child(void)
{
    become(ASIDE);
    forked = true;
    hsasan_shared.failure_status = 0;
    hsasan_shared.watched_count = 0;
}

void hsasan_explain_fork(void)
{
    if (__atomic_exchange_n(&forked, false, __ATOMIC_RELAXED))
        hsasan_say("not checking this process%s: it was forked after its parent had started HSA. Fork earlier, or exec "
                   "(in Python, use the \"spawn\" start method).", mock ? ", and offering it no mock GPU" : "");
}

/* Go reads its settings and the auxiliary vector from behind argv. It gets its own, since the
 * program's GOGC or GODEBUG are not meant for us, and the program may have overwritten its argv. */
static void run_go_constructor(void)
{
    static unsigned char seed[16];
    static const char *vector[16] = {
        "hsasan", NULL, "GOTRACEBACK=none",
        "GODEBUG=asyncpreemptoff=1,updatemaxprocs=0,decoratemappings=0", NULL,
    };
    if (getrandom(seed, sizeof seed, GRND_NONBLOCK) < 0)
        seed[0] = (unsigned char)getpid();
    uintptr_t auxiliary[] = {
        AT_PAGESZ, getauxval(AT_PAGESZ), AT_SYSINFO_EHDR, getauxval(AT_SYSINFO_EHDR),
        AT_RANDOM, (uintptr_t)seed,
    };
    for (size_t i = 0; i < sizeof auxiliary / sizeof *auxiliary; i++)
        vector[5 + i] = (const char *)auxiliary[i];
    for (constructor *run = hsasan_go_init_start; run < hsasan_go_init_end; run++)
        (*run)(1, (char **)vector, (char **)vector + 2);
}

/* In bytes, or 0 if /proc cannot be read. */
static uint64_t mapped_so_far(void)
{
    char text[32] = "";
    int file = open("/proc/thread-self/statm", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    uint64_t pages = read(file, text, sizeof text - 1) > 0 ? strtoull(text, NULL, 10) : 0;
    close(file);
    return pages * getpagesize();
}

/* The sum is that of device.AddressSpace. */
static const char *advise_address_space(void)
{
    static char advice[256];
    cpu_set_t cpus = {0};
    sched_getaffinity(0, sizeof cpus, &cpus);
    uint64_t megabytes = (mapped_so_far() >> 20) + HSASAN_START_SPACE_MB + CPU_COUNT(&cpus) * HSASAN_CPU_SPACE_MB;
    uint64_t gigabytes = megabytes / 1024 + 1;
    snprintf(advice, sizeof advice, "there is too little address space. Run \"ulimit -v %lu\" (%lu GiB), "
             "or more by what the program allocates, with device memory counted twice.", gigabytes << 20, gigabytes);
    return advice;
}

/* Why Go cannot run in this process, or null. */
static const char *obstacle(void)
{
    if (hsasan_sanitizer_symbol("__tsan_init"))
        return "it uses ThreadSanitizer, which needs the same address ranges";
    if (hsasan_sanitizer_symbol("__msan_init"))
        return "it uses MemorySanitizer, which needs the same address ranges";
    dlerror();
    /* Go ends the process when it cannot reserve about this much. */
    const size_t needed = (size_t)HSASAN_GO_SPACE_MB << 20;
    void *room = mmap(NULL, needed, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED)
        return advise_address_space();
    munmap(room, needed);
    return NULL;
}

static void start_go(void)
{
    struct rlimit files;
    sigset_t all, mask;
    uint64_t mapped = mapped_so_far();
    pthread_atfork(NULL, NULL, in_forked_child);
    enum hsasan_shadow shadow = hsasan_reserve_shadow();
    hsasan_publish_entries();
    hsasan_note_free_descriptors();

    /* Go raises the limit on open files, and its threads inherit this signal mask. */
    bool limited = getrlimit(RLIMIT_NOFILE, &files) == 0;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    hsasan_ignore_leaks(true);
    run_go_constructor();
    hsasan_adopt_signals();
    pthread_sigmask(SIG_SETMASK, &mask, NULL);

    hsasan_prepare_thread();
    goStartPoller();
    hsasan_keep_poller_descriptors();
    mock = goStart(shadow, mapped);
    hsasan_ignore_leaks(false);
    if (limited)
        setrlimit(RLIMIT_NOFILE, &files);
}

bool hsasan_start(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (current() >= RUNNING || starting_here)
        return hsasan_running();

    /* Whatever takes the dynamic linker's lock comes before ours: its holder may be waiting here. */
    starting_here = true;
    const char *why = obstacle();
    if (!why) {
        hsasan_find_host_asan();
        hsasan_load_unwinder();
        hsasan_find_python();
        hsasan_prepare_signals();
    }
    pthread_mutex_lock(&lock);
    if (current() == IDLE) {
        become(STARTING);
        if (!why && !hsasan_relocate_go())
            why = "hsasan cannot change the protection of its own data";
        if (why)
            hsasan_say("not checking this process, and offering it no mock GPU: %s", why);
        else
            start_go();
        become(why ? ASIDE : RUNNING);
        hsasan_watch_last_thread();
    }
    pthread_mutex_unlock(&lock);
    starting_here = false;
    return hsasan_running();
}
