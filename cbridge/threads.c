/* What a thread needs before it may run Go. */
#include "hsasan.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The program's handlers move to this stack, so it is as large as the one that they would have had. */
enum { SIGNAL_STACK_BYTES = 8 << 20, GUARD_BYTES = 4096 };

static HSASAN_THREAD_LOCAL struct {
    char *signal_stack;
    uint32_t depth, id;
    int cancel_state;
    bool prepared, entered_in_handler;
} self;

static pthread_key_t stack_key;

static void release_signal_stack(void *stack)
{
    stack_t now, off = {.ss_flags = SS_DISABLE};
    if (sigaltstack(NULL, &now) == 0 && now.ss_sp == stack && sigaltstack(&off, NULL) != 0)
        return; /* the thread is ending inside a handler */
    self.signal_stack = NULL;
    munmap(stack, SIGNAL_STACK_BYTES);
}

static void create_key(void) { pthread_key_create(&stack_key, release_signal_stack); }

static char *map_stack(void)
{
    char *memory = mmap(NULL, SIGNAL_STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    mprotect(memory, GUARD_BYTES, PROT_NONE);
    return memory;
}

/* Go would give a thread without a signal stack one of 32 KiB. */
static void provide_signal_stack(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    stack_t stack;
    if (sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
        return;
    char *memory = map_stack();
    if (!memory)
        return;
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SIGNAL_STACK_BYTES}, NULL);
    pthread_once(&once, create_key);
    pthread_setspecific(stack_key, memory);
    self.signal_stack = memory;
}

void hsasan_prepare_thread(void)
{
    static uint32_t last_id;
    if (self.prepared)
        return;
    self.prepared = true;
    if (syscall(SYS_gettid) != getpid())
        self.id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
    provide_signal_stack();
}

bool hsasan_enter(void)
{
    if (!hsasan_running())
        return false;
    hsasan_prepare_thread();
    bool in_handler = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)self.signal_stack < SIGNAL_STACK_BYTES;
    if (self.depth == 0) {
        self.entered_in_handler = in_handler;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &self.cancel_state); /* it cannot unwind Go's frames */
        hsasan_ignore_leaks(true);
    } else if (in_handler && !self.entered_in_handler) {
        return false; /* a handler, probably calling exit, has interrupted Go on this thread */
    }
    self.depth++;
    return true;
}

void hsasan_leave(void)
{
    if (--self.depth == 0) {
        hsasan_ignore_leaks(false);
        pthread_setcancelstate(self.cancel_state, NULL);
    }
}

bool hsasan_inside(void) { return self.depth > 0; }
uint32_t hsasan_thread_id(void) { return self.id; }

/* Unlike swapcontext, this leaves a frame that can be unwound. */
void hsasan_call_on(void *argument, void (*function)(void *), void *stack_top);
__asm__(".pushsection .text\n"
        ".type hsasan_call_on, @function\nhsasan_call_on:\n.cfi_startproc\n"
        " push %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n"
        " mov %rsp, %rbp\n .cfi_def_cfa_register %rbp\n"
        " mov %rdx, %rsp\n call *%rsi\n"
        " leave\n .cfi_def_cfa %rsp, 8\n ret\n"
        ".cfi_endproc\n.size hsasan_call_on, . - hsasan_call_on\n.popsection\n");

struct detour {
    void (*function)(void *);
    void *argument;
    stack_t nested;
    sigset_t mask;
};

/* The kernel takes the stack that we left for unused, so further signals are sent to another. */
static void take_detour(void *data)
{
    struct detour *detour = data;
    stack_t left;
    sigset_t all;
    sigaltstack(&detour->nested, &left);
    pthread_sigmask(SIG_SETMASK, &detour->mask, &all);
    detour->function(detour->argument);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    sigaltstack(&left, NULL);
}

void hsasan_call_with_room(void (*function)(void *), void *argument, const stack_t *current)
{
    const uintptr_t enough = 128 << 10, room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)current->ss_sp;
    if (room >= current->ss_size || room >= enough) {
        function(argument);
        return;
    }
    char *memory = map_stack();
    if (!memory)
        return;
    struct detour detour = {function, argument, {.ss_sp = memory, .ss_size = SIGNAL_STACK_BYTES / 2}, {{0}}};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &detour.mask);
    hsasan_call_on(&detour, take_detour, memory + SIGNAL_STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &detour.mask, NULL);
    munmap(memory, SIGNAL_STACK_BYTES);
}
