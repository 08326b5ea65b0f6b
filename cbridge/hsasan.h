/* What the library's C files share. */
#ifndef HSASAN_INTERNAL_H
#define HSASAN_INTERNAL_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HSASAN_EXPORT __attribute__((visibility("default")))
#define HSASAN_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* The definition that a hook on a libc function stands in front of. */
#define HSASAN_NEXT(name)                                                                          \
    ({                                                                                             \
        static void *next_;                                                                        \
        (__typeof__(&name))hsasan_next(&next_, #name);                                             \
    })

enum { HSASAN_EXIT_INTERNAL = 4, HSASAN_MAX_FRAMES = 256 };

/* start.c */

/* Starts Go, once. False in a child forked after that, and when we step aside. */
bool hsasan_start(void);
/* True once Go is up, in the process that started it. Never starts Go. */
bool hsasan_running(void);
/* The same, and the mock device was chosen. */
bool hsasan_mock_active(void);
/* Says, once, why such a child goes unchecked. For when it starts a runtime anew. */
void hsasan_explain_fork(void);
/* Prints one line of ours on standard error. */
void hsasan_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* relocate.c */

bool hsasan_relocate_go(void);

/* threads.c */

/* Brackets every call into Go. When hsasan_enter says no, neither call Go nor hsasan_leave. */
bool hsasan_enter(void);
void hsasan_leave(void);
/* True between the two. */
bool hsasan_inside(void);
void hsasan_prepare_thread(void);
uint32_t hsasan_thread_id(void);
/* For a signal handler: calls the function on a larger stack if `current` is the program's own and small. */
void hsasan_call_with_room(void (*function)(void *), void *argument, const stack_t *current);

/* own_threads.c */

/* Makes the process end with the program's last thread, if main calls pthread_exit. */
void hsasan_watch_last_thread(void);

/* descriptors.c */

/* Called before Go starts, and then as soon as it has its poller. */
void hsasan_note_free_descriptors(void);
void hsasan_keep_poller_descriptors(void);

/* stack.c */

void hsasan_load_unwinder(void);
/* Fills pcs with the return addresses from `caller` outwards, and returns their number. */
uint32_t hsasan_capture_stack(uintptr_t *pcs, uint32_t capacity, uintptr_t caller);

/* lookup.c */

void *hsasan_next(void **cache, const char *name);
/* The real definition of an HSA, HIP or CUDA function, or null. `caller` is a return address in
 * the library that asks, whose own dependencies are searched when the global scope has none. */
void *hsasan_peek_real(const char *name, const void *caller);
/* The same, and its library stays loaded for good, so that the answer can be cached. */
void *hsasan_find_real(const char *name, const void *caller);
/* The handle of the HSA runtime that holds this address, or null. */
void *hsasan_runtime_at(const void *address);
/* A loaded file, and the end of its segment that holds some address. All zero if none does. */
struct hsasan_image {
    const char *path;
    uintptr_t start, end, segment_end;
    bool is_program;
};
struct hsasan_image hsasan_image_at(const void *address);
/* The path of the loaded file that holds this address, or null. */
const char *hsasan_module_at(uintptr_t address);
/* Whether an address is in this library. Takes no lock. */
bool hsasan_is_own(const void *address);

/* shadow.c */

enum hsasan_shadow { HSASAN_SHADOW_NONE, HSASAN_SHADOW_OWN, HSASAN_SHADOW_HOST_ASAN };
enum hsasan_shadow hsasan_reserve_shadow(void);

/* host_asan.c */

/* Returns a function of the program's AddressSanitizer runtime, by its place in this list. */
enum hsasan_asan_function {
    HSASAN_ASAN_DISABLE_LEAK_CHECK, /* a LeakSanitizer by itself has only these two */
    HSASAN_ASAN_ENABLE_LEAK_CHECK,
    HSASAN_ASAN_LOCATE_ADDRESS,
    HSASAN_ASAN_ALLOC_STACK,
    HSASAN_ASAN_FREE_STACK,
    HSASAN_ASAN_REPORT_ADDRESS,
    HSASAN_ASAN_REPORT_PC,
    HSASAN_ASAN_REPORT_IS_WRITE,
    HSASAN_ASAN_REPORT_SIZE,
    HSASAN_ASAN_ON_ERROR,
    HSASAN_ASAN_SET_CALLBACK,
    HSASAN_ASAN_INSTALL_HOOKS,
    HSASAN_ASAN_SIZE,
    HSASAN_ASAN_IGNORE_OBJECT,
    HSASAN_ASAN_OWNS,
    HSASAN_ASAN_FUNCTIONS
};
void hsasan_find_host_asan(void);
uintptr_t hsasan_host_asan(enum hsasan_asan_function function);
/* Brackets our code. LeakSanitizer does not look in Go's memory, and would miss the pointers there. */
void hsasan_ignore_leaks(bool ignore);
/* libc's pthread_create if ASan stands in front of it, or else null. Go may need
 * a thread while it explains a report, for which ASan keeps its thread list locked. */
void *hsasan_unwatched_pthread_create(void);

/* sanitizer_symbols.c */

/* A function of the program's sanitizer runtime, or null. Takes the dynamic linker's lock. */
void *hsasan_sanitizer_symbol(const char *name);

/* signals.c */

void hsasan_prepare_signals(void);
void hsasan_adopt_signals(void);

/* exit.c */

void hsasan_watch_exit(void);
void hsasan_die(int status) __attribute__((noreturn));

/* mock_nodes.c */

/* The hsa_wait_state_t to give a signal wait that asks for this one. */
uintptr_t hsasan_mock_wait_state(uintptr_t asked);

/* openmp.c */

/* The size to give an hsa_memory_allocate of this size, which is less if it is libgomp's for one variable. */
size_t hsasan_without_slack(size_t size);

/* registration.c */

/* Reports a kernel that is no longer registered. `entry` is our function of that name. */
void hsasan_check_launch(const void *host_stub, const char *function, const void *entry, const void *caller);

#endif
