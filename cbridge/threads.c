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

/* Go would give a thread without a signal stack one of 32 KiB. */
static void provide_signal_stack(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    stack_t stack;
    if (sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
        return;
    char *memory = mmap(NULL, SIGNAL_STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED)
        return;
    mprotect(memory, GUARD_BYTES, PROT_NONE);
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
    if (self.depth == 0)
        self.entered_in_handler = in_handler;
    else if (in_handler && !self.entered_in_handler)
        return false; /* a handler, probably calling exit, has interrupted Go on this thread */
    self.depth++;
    return true;
}

void hsasan_leave(void) { self.depth--; }
bool hsasan_inside(void) { return self.depth > 0; }
uint32_t hsasan_thread_id(void) { return self.id; }
