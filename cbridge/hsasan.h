/* What the library's C files share. */
#ifndef HSASAN_INTERNAL_H
#define HSASAN_INTERNAL_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "zz_constants.h"
#include "zz_tables.h"

#define HSASAN_EXPORT __attribute__((visibility("default")))
#define HSASAN_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* The definition that a hook on a libc function stands in front of. */
#define HSASAN_NEXT(name)                                                                          \
    ({                                                                                             \
        static void *next_;                                                                        \
        (__typeof__(&name))hsasan_next(&next_, #name);                                             \
    })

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

/* getenv.c */

/* The rest of a text that starts with the prefix, or else null. */
const char *hsasan_after_prefix(const char *text, const char *prefix);
/* A variable's value as it is in the environment, whatever getenv says of it. */
char *hsasan_users_variable(const char *name);
/* The option `checks`, without starting Go. */
bool hsasan_checks_are_on(void);
/* Adds the variables that HIP reads from the environment itself. */
void hsasan_export_variables(void);

/* checks_option.c */

/* The value of the option `checks` in a text of settings, which may be null. */
bool hsasan_checks_option(const char *text);
/* Whether those turn check_host_buffers on. */
bool hsasan_host_buffers_option(const char *text);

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

/* stderr.c */

/* The file that the program was given as standard error, or has made it since. Zero for none. */
extern struct hsasan_file {
    uint64_t device, inode;
} hsasan_stderr;
void hsasan_forget_stderr(void);
/* Whether descriptor 2 is that file, or a terminal. */
bool hsasan_has_stderr(void);

/* stack.c */

/* Marks a function whose frame is left out of captured stacks. */
#define HSASAN_UNSEEN __attribute__((section("hsasan_unseen"), noinline))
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
/* This library's exported function of a name, or null. */
void *hsasan_own_export(const char *name);
/* Whether the file that holds an address calls a function of another's. */
bool hsasan_imports(const void *address, const char *name);
/* Keeps the library that holds an address loaded for good. False if there is none. */
bool hsasan_keep_loaded(const void *address);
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
/* Which runtime a file belongs to, by its name. The path may be null. */
enum library hsasan_library_of(const char *path);
/* The same for the file that holds an address. Takes no lock, and knows none before glibc 2.35. */
enum library hsasan_library_at(const void *address);
/* Whether an address is in this library. Takes no lock. */
bool hsasan_is_own(const void *address);

/* compile.c */

/* dlsym, for amd_comgr_do_action. */
void *hsasan_find_compiler(void *library, const char *name);

/* kokkos.c */

/* dlsym, for the callbacks of a Kokkos tool. */
void *hsasan_find_kokkos_callback(void *library, const char *name);

/* opencl.c */

/* dlsym, for the function that a loader asks an OpenCL runtime for. */
void *hsasan_find_opencl_entry(void *library, const char *name);

/* python.c */

/* Takes the dynamic linker's lock. */
void hsasan_find_python(void);
/* An export of the process's CPython that was found then, or 0. */
uintptr_t hsasan_python_export(const char *name);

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
/* Called before any of that code runs. */
void hsasan_note_translated_code(uintptr_t start, uintptr_t end);

/* Has a signal take its default effect on the process. */
void hsasan_act_by_default(int number);

/* stop_signals.c */

void hsasan_on_stop(int number, const siginfo_t *info, bool may_wait);
/* For Go: start to listen, wait for a signal, and say whether a kernel was running. */
void hsasan_listen_for_stops(void);
int hsasan_await_stop(void);
void hsasan_answer_stop(int number, bool shown);

/* exit.c */

void hsasan_watch_exit(void);
/* Whether the process is exiting, and has given up waiting for a kernel. */
bool hsasan_exits_under_kernels(void);
void hsasan_die(int status) __attribute__((noreturn));

/* mock_nodes.c */

/* The hsa_wait_state_t to give a signal wait that asks for this one. */
uintptr_t hsasan_mock_wait_state(uintptr_t asked);

/* openmp.c */

/* The size of the one variable that libgomp is mapping on this thread, or 0. */
extern HSASAN_THREAD_LOCAL size_t hsasan_mapped_size;

#endif
