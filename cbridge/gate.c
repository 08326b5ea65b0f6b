/* The entry points of every intercepted HSA and HIP function.
 *
 * Each is a stub that names its hook and jumps to one gate. The gate shows the argument registers to
 * route(), and then either returns its result or jumps to the real function with the arguments as
 * they were, so forwarding needs no prototype and leaves no frame. */
#include "call.h"
#include "gpu_code.h"
#include "managed.h"
#include "mock_waits.h"
#include "zz_hooks.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "_cgo_export.h"

#define FROM_RUNTIME 0x8000 /* the call came through the API table or a callback, not an export */
#define TEXT(x) #x
#define EXPANDED(x) TEXT(x)

#define STUB(symbol, number)                                                                       \
    ".type " symbol ", @function\n" symbol ":\n"                                                   \
    ".cfi_startproc\n movl $" number ", %r11d\n jmp hsasan_gate\n.cfi_endproc\n"                   \
    ".size " symbol ", . - " symbol "\n"
#define EXPORTED_STUB(id, name, ...) ".globl " #name "\n" STUB(#name, #id) ".Lexport" #id " = " #name "\n"
/* OpenCL's functions have no export, so these stubs give them their names in a stack. */
#define INNER_NAME(name, library) PREFIX_##library #name
#define PREFIX_NONE "hsasan_"
#define PREFIX_HSA "hsasan_"
#define PREFIX_HIP "hsasan_"
#define PREFIX_OPENCL ""
#define INNER_STUB(id, name, gate, words, library, ...) STUB(INNER_NAME(name, library), #id " + " EXPANDED(FROM_RUNTIME))
#define STUB_OFFSETS(id, name, gate, words, library, ...) ".long " INNER_NAME(name, library) " - hsasan_gate\n"
#define EXPORT_OFFSETS(id, ...) ".long .Lexport" #id " - hsasan_gate\n"

__asm__(".pushsection .text\n"
        ".hidden hsasan_gate\n.globl hsasan_gate\n.type hsasan_gate, @function\n"
        "hsasan_gate:\n"
        ".cfi_startproc\n"
        " sub $56, %rsp\n .cfi_adjust_cfa_offset 56\n"
        " mov %rdi, (%rsp)\n mov %rsi, 8(%rsp)\n mov %rdx, 16(%rsp)\n"
        " mov %rcx, 24(%rsp)\n mov %r8, 32(%rsp)\n mov %r9, 40(%rsp)\n"
        " mov %r11d, %edi\n mov %rsp, %rsi\n lea 56(%rsp), %rdx\n"
        " call hsasan_route\n"
        " mov %rdx, %r11\n"
        " mov (%rsp), %rdi\n mov 8(%rsp), %rsi\n mov 16(%rsp), %rdx\n"
        " mov 24(%rsp), %rcx\n mov 32(%rsp), %r8\n mov 40(%rsp), %r9\n"
        " add $56, %rsp\n .cfi_adjust_cfa_offset -56\n"
        " test %r11, %r11\n jz 1f\n jmp *%r11\n"
        "1: ret\n"
        ".cfi_endproc\n.size hsasan_gate, . - hsasan_gate\n"
        EXPORTED_HOOKS(EXPORTED_STUB) ALL_HOOKS(INNER_STUB)
        /* Offsets, unlike pointers, cost nothing at load. */
        ".section .rodata\n.balign 4\n"
        "inner_offsets:\n" ALL_HOOKS(STUB_OFFSETS)
        "export_offsets:\n" EXPORTED_HOOKS(EXPORT_OFFSETS)
        ".popsection\n");

extern const char hsasan_gate[] __attribute__((visibility("hidden")));
extern const int32_t inner_offsets[] __attribute__((visibility("hidden")));
extern const int32_t export_offsets[] __attribute__((visibility("hidden")));

#define ROW(id, name, gate, words, library, wait_state) {#name, GATE_##gate, words, LIBRARY_##library, wait_state},
static const struct hook {
    char name[100];
    uint8_t gate, words, library, wait_state;
} hooks[] = {ALL_HOOKS(ROW)};

enum { REGISTER_WORDS = 6, HSA_STATUS_ERROR = 0x1000, HIP_ERROR_NOT_SUPPORTED = 801 };
#define FIRST_HOOKS HSASAN_LENGTH(hsasan_shared.entries)
_Static_assert(HOOK_COUNT <= FIRST_HOOKS + HSASAN_LENGTH(hsasan_shared.more_entries), "make room for more hooks in Shared");
#define FITS_SAVED(id, name, gate, words, library, ...) _Static_assert(id < FIRST_HOOKS || LIBRARY_##library != LIBRARY_HSA, #name " must come earlier");
EXPORTED_HOOKS(FITS_SAVED)

struct hsasan_shared hsasan_shared;
HSASAN_THREAD_LOCAL struct hsasan_call *hsasan_outer;
static HSASAN_THREAD_LOCAL struct hsasan_call *innermost;

/* Returned in rax and rdx. */
struct route {
    uintptr_t result, jump_to;
};

void hsasan_publish_entries(void)
{
    for (uint32_t id = 0; id < HOOK_COUNT; id++) {
        uintptr_t *entry = id < FIRST_HOOKS ? &hsasan_shared.entries[id] : &hsasan_shared.more_entries[id - FIRST_HOOKS];
        *entry = (uintptr_t)hsasan_gate + inner_offsets[id];
    }
}

static uintptr_t real_export(uint32_t id, uintptr_t caller)
{
    static void *found[HOOK_COUNT];
    void *real = __atomic_load_n(&found[id], __ATOMIC_RELAXED);
    if (real)
        return (uintptr_t)real;
    real = hsasan_find_real(hooks[id].name, (void *)caller);
    if (!real && id == HOOK_hsa_init && dlopen("libhsa-runtime64.so.1", RTLD_LAZY))
        real = hsasan_find_real(hooks[id].name, (void *)caller);
    __atomic_store_n(&found[id], real, __ATOMIC_RELAXED);
    return (uintptr_t)real;
}

static uintptr_t refuse_missing(const struct hook *hook)
{
    bool hip = hook->library == LIBRARY_HIP;
    hsasan_say("%s was called, but no loaded %s runtime has it. Install ROCm (on Debian and Ubuntu: apt install %s), "
               "or a newer release if it is installed.",
               hook->name, hip ? "HIP" : "HSA", hip ? "libamdhip64-dev" : "libhsa-runtime64-1");
    return hip ? HIP_ERROR_NOT_SUPPORTED : HSA_STATUS_ERROR;
}

/* Frame 0 is the function that the program called. A call nested in a HIP function takes that one's
 * stack, which names the program's line and cannot be unwound to through Go. */
static void take_stack(struct hsasan_call *call, uintptr_t *pcs, uintptr_t caller)
{
    if (call->outer) {
        call->pcs = call->outer->pcs;
        call->frames = call->outer->frames;
        return;
    }
    call->pcs = pcs;
    if (call->hook < EXPORTED_HOOK_COUNT)
        pcs[call->frames++] = (uintptr_t)hsasan_gate + export_offsets[call->hook] + 1;
    else if (hooks[call->hook].library == LIBRARY_OPENCL)
        pcs[call->frames++] = (uintptr_t)hsasan_gate + inner_offsets[call->hook] + 1;
    if (caller)
        call->frames += hsasan_capture_stack(pcs + call->frames, hsasan_shared.stack_depth, caller);
}

static bool is_dispatch(uintptr_t packet)
{
    const uint8_t vendor_specific = 0, kernel_dispatch = 2, amd_ext_kernel_dispatch = 3, *header = (const uint8_t *)packet;
    return header[0] == kernel_dispatch || (header[0] == vendor_specific && header[2] == amd_ext_kernel_dispatch);
}

typedef uintptr_t (*function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/* The wait itself stays out of Go, where the thread could not be cancelled. */
static uintptr_t wait_then_tell(struct hsasan_call *call, uintptr_t caller)
{
    uintptr_t pcs[HSASAN_MAX_FRAMES + 1], *a = call->args;
    call->result = ((function)call->real)(a[0], a[1], a[2], a[3], a[4], a[5]);
    if (__atomic_load_n(&hsasan_shared.watch_waits, __ATOMIC_RELAXED) && hsasan_enter()) {
        if (hooks[call->hook].gate == GATE_WAIT)
            take_stack(call, pcs, caller);
        goHandle(call);
        hsasan_leave();
    }
    return call->result;
}

static bool handle(struct hsasan_call *call, uintptr_t caller)
{
    const struct hook *hook = &hooks[call->hook];
    uintptr_t pcs[HSASAN_MAX_FRAMES + 1];
    if (!hsasan_enter())
        return false;
    call->thread = hsasan_thread_id();
    if (hook->gate == GATE_CHECKED || hook->gate == GATE_LAUNCH || (hook->gate == GATE_PACKETS && is_dispatch(call->args[0])))
        take_stack(call, pcs, caller);
    if (hook->library == LIBRARY_HIP || (hook->library == LIBRARY_OPENCL && hook->gate == GATE_CHECKED))
        hsasan_outer = call;
    struct hsasan_call *enclosing = innermost;
    innermost = call;
    goHandle(call);
    innermost = enclosing;
    hsasan_outer = call->outer;
    hsasan_leave();
    return true;
}

bool hsasan_raise(uint32_t hook, uintptr_t caller, const uintptr_t args[4], uintptr_t *result)
{
    struct hsasan_call call = {.hook = hook, .outer = hsasan_outer, .args = {args[0], args[1], args[2], args[3]}};
    bool handled = handle(&call, caller);
    *result = call.result;
    return handled;
}

/* The launch that the gate is about to jump to forward_launch for. */
static HSASAN_THREAD_LOCAL struct {
    uint32_t hook;
    uintptr_t real;
} next_launch;

/* The longest launch has fourteen words. The others ignore those that they do not have. */
#define LAUNCH_PARAMETERS                                                                          \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g,     \
    uintptr_t h, uintptr_t i, uintptr_t j, uintptr_t k, uintptr_t l, uintptr_t m, uintptr_t n
#define LAUNCH_ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n

/* Stays out of Go unless HIP refuses the launch. Captured stacks leave this frame out. */
HSASAN_UNSEEN static uint32_t forward_launch(LAUNCH_PARAMETERS)
{
    uint32_t hook = next_launch.hook, status = ((uint32_t (*)(LAUNCH_PARAMETERS))next_launch.real)(LAUNCH_ARGUMENTS);
    if (status)
        handle(&(struct hsasan_call){.hook = hook, .args = {LAUNCH_ARGUMENTS}, .result = status}, (uintptr_t)__builtin_return_address(0));
    return status;
}

/* One step, where unmapping and mapping again would let another thread get the addresses in between. */
bool hsasan_hold_instead(void *start, size_t size)
{
    const long flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
    struct hsasan_call *call = innermost;
    if (!call || call->held || !size || call->hold.start != (uintptr_t)start || call->hold.end != (uintptr_t)start + size)
        return false;
    call->held = syscall(SYS_mmap, start, size, (long)PROT_NONE, flags, -1L, 0L) == (long)start;
    return call->held;
}

void *hsasan_wanted_address(size_t size)
{
    struct hsasan_call *call = innermost;
    if (!call || !call->map_at.start || size < call->map_at.end - call->map_at.start)
        return NULL;
    void *wanted = (void *)call->map_at.start;
    call->map_at.start = 0;
    return wanted;
}

/* Counts the host's changes to a signal, whose value proves nothing about a copy or kernel after one. */
static void touch(uintptr_t signal)
{
    __atomic_add_fetch(&hsasan_shared.touches[signal / 64 % HSASAN_LENGTH(hsasan_shared.touches)], 1, __ATOMIC_SEQ_CST);
}

/* HIP's own calls say what order its waits give. OpenCL's do not, so its runtime's waits must be seen. */
static bool is_inside_hip(void) { return hsasan_outer && hooks[hsasan_outer->hook].library != LIBRARY_OPENCL; }

/* Whether a call needs no more from us than has been done here. */
static bool passes(uint32_t id, const uintptr_t *registers)
{
    const struct hook *hook = &hooks[id];
    switch (hook->gate) {
    case GATE_TOUCH:
        touch(registers[0]);
        hsasan_mock_wake(registers[0]);
        return true;
    case GATE_LAUNCH:
        return !hook->words || !hsasan_start() || !hsasan_shared.checks;
    case GATE_ORDER:
        return !(__atomic_load_n(&hsasan_shared.watch_waits, __ATOMIC_RELAXED) & (HSASAN_WATCH_ORDER | HSASAN_WATCH_RACES)) || is_inside_hip() || !hsasan_running();
    case GATE_RACES:
        return is_inside_hip() || !hsasan_start() || !(__atomic_load_n(&hsasan_shared.watch_waits, __ATOMIC_RELAXED) & HSASAN_WATCH_RACES);
    case GATE_WAIT:
        return is_inside_hip() || !hsasan_running();
    default:
        return !hsasan_start() || !hsasan_shared.checks;
    }
}

/* `stack` points at the return address, above which are the arguments past the sixth. */
__attribute__((used)) struct route hsasan_route(uint32_t entry, uintptr_t *registers, const uintptr_t *stack)
{
    uint32_t id = entry & ~FROM_RUNTIME;
    bool exported = entry == id;
    const struct hook *hook = &hooks[id];
    uintptr_t real = 0, saved = id < FIRST_HOOKS ? hsasan_shared.saved[id] : hsasan_shared.more_saved[id - FIRST_HOOKS];
    if (hook->gate == GATE_PACKETS)
        real = registers[4]; /* the packet writer, which takes the same first two arguments */
    else if (hook->library != LIBRARY_NONE && !(real = exported ? real_export(id, stack[0]) : saved))
        return (struct route){.result = refuse_missing(hook)};
    if (hook->wait_state)
        registers[hook->wait_state] = hsasan_mock_wait_state(registers[hook->wait_state]);
    /* The runtime's export leads back to us through its table, and HIP calls its own functions. */
    if ((exported && saved) || (hook->library == LIBRARY_HIP && hsasan_outer))
        return (struct route){.jump_to = real};
    if (hook->wait_state)
        hsasan_mock_await(registers);
    if (id < EXPORTED_HOOK_COUNT) {
        struct hsasan_site site = {hook->name, hsasan_gate + export_offsets[id], (const void *)stack[0]};
        uintptr_t result;
        if (hsasan_watch_code(id, site, real, registers, stack + 1, &result))
            return (struct route){.result = result};
    }
    if (passes(id, registers))
        return (struct route){.jump_to = real};
    if (hook->gate == GATE_LAUNCH && !hsasan_shared.watch_launches) {
        next_launch.hook = id;
        next_launch.real = real;
        return (struct route){.jump_to = (uintptr_t)forward_launch};
    }

    struct hsasan_call call = {.hook = id, .real = real, .outer = hsasan_outer, .mapped_size = hsasan_mapped_size};
    memcpy(call.args, registers, REGISTER_WORDS * sizeof *registers);
    for (uint32_t i = REGISTER_WORDS; i < hook->words; i++)
        call.args[i] = stack[1 + i - REGISTER_WORDS];
    if (hook->gate == GATE_WAIT || hook->gate == GATE_ORDER) {
        call.thread = hsasan_thread_id();
        return (struct route){.result = wait_then_tell(&call, stack[0])};
    }
    if (!hsasan_shared.runtime && (id == HOOK_hsa_init || id == HOOK_OnLoad))
        hsasan_shared.runtime = (uintptr_t)hsasan_runtime_at((void *)(real ? real : stack[0]));
    hsasan_announce_variables();
    if (!handle(&call, stack[0]))
        return (struct route){.jump_to = real};
    if (id == HOOK_hsa_init || id == HOOK_OnLoad)
        hsasan_watch_exit();
    return (struct route){.result = call.result};
}
