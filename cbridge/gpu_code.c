/* Tells internal/nocode of the calls that load and launch GPU code on the mock, with or without checks.
 * A launch stays out of Go, and leaves no frame of ours, unless something is wrong. */
#include "gpu_code.h"
#include "call.h"
#include "registration.h"
#include "zz_hooks.h"

#include <stdlib.h>

#include "_cgo_export.h"

#define ROW(name, use, word, field) [HOOK_##name] = {use, word, field},
static const struct watched {
    uint8_t use, word;
    int8_t field;
} watched[HOOK_COUNT] = {CODE_CALLS(ROW)};

HSASAN_THREAD_LOCAL const struct hsasan_code_event *hsasan_loading;
static _Atomic bool launched, suspicious;

/* The kernels and regions that have been looked at, by a hash of their address. */
static const void *_Atomic seen[4096];

static const void *_Atomic *slot_of(const void *address)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return &seen[((uintptr_t)address * golden_ratio >> 32) % HSASAN_LENGTH(seen)];
}

void hsasan_forget_kernels(void)
{
    for (size_t i = 0; hsasan_running() && i < HSASAN_LENGTH(seen); i++)
        if (seen[i])
            seen[i] = NULL;
}

static bool on_mock(void) { return hsasan_start() && hsasan_mock_active(); }

static void tell(const struct hsasan_code_event *event, bool aborting)
{
    uintptr_t pcs[HSASAN_MAX_FRAMES + 1] = {(uintptr_t)event->site.entry + 1};
    if (!hsasan_enter())
        return;
    uint32_t frames = 1 + hsasan_capture_stack(pcs + 1, hsasan_shared.stack_depth, (uintptr_t)event->site.caller);
    if (goCodeEvent((struct hsasan_code_event *)event, aborting, pcs, frames, hsasan_thread_id()))
        suspicious = true;
    hsasan_leave();
}

static bool name_kernel(const void *stub, struct hsasan_code_event *event, struct hsasan_kernel *kernel)
{
    if (!hsasan_find_kernel(stub, kernel))
        return false;
    event->kernel = kernel->name;
    event->image = hsasan_bundle_of(kernel->wrapper);
    event->path = hsasan_image_at(kernel->wrapper).path;
    return true;
}

static void launch_function(uintptr_t handle, struct hsasan_site site)
{
    if (suspicious)
        tell(&(struct hsasan_code_event){.use = HSASAN_USE_LAUNCH_FUNCTION, .handle = handle, .site = site}, false);
    if (!launched)
        launched = true;
}

/* Has HIP load a kernel as its launch would. Asking for attributes does that only in the releases that lack the first
 * call: later ones take another lock for it, and spoil the module if another thread is launching from it meanwhile. */
static uint32_t load_kernel(const void *stub, const void *caller)
{
    uint64_t answer[64];
    uint32_t (*ask)(void *, const void *) = hsasan_peek_real("hipGetFuncBySymbol", caller);
    if (!ask)
        ask = hsasan_peek_real("hipFuncGetAttributes", caller);
    return ask ? ask(answer, stub) : 0;
}

/* Only HIP knows which code it can load. */
static void launch_kernel(const void *stub, struct hsasan_site site)
{
    struct hsasan_code_event event = {.use = HSASAN_USE_LAUNCH_KERNEL, .site = site};
    struct hsasan_kernel kernel;
    if ((stub && *slot_of(stub) == stub) || hsasan_check_launch(stub, site) || !on_mock())
        return;
    if (!name_kernel(stub, &event, &kernel)) {
        launch_function((uintptr_t)stub, site); /* newer releases take either */
        return;
    }
    if (kernel.no_code) {
        event.status = HSASAN_NO_BINARY_FOR_GPU;
    } else if (!kernel.has_code) {
        hsasan_loading = &event;
        event.status = load_kernel(stub, site.caller);
        hsasan_loading = NULL;
    }
    if (event.status) {
        tell(&event, false);
        return;
    }
    hsasan_note_code(stub);
    *slot_of(stub) = stub;
    launched = true;
}

static uint32_t load_or_find(struct hsasan_code_event event, uintptr_t operand, uintptr_t real, const uintptr_t *a, const uintptr_t *stack_words)
{
    typedef uint32_t (*function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
    bool finds = event.use == HSASAN_USE_FIND_FUNCTION || event.use == HSASAN_USE_FIND_KERNEL;
    if (event.use == HSASAN_USE_LOAD_FILE)
        event.path = (const char *)operand;
    else if (event.use == HSASAN_USE_LOAD_IMAGE)
        event.image = (const void *)operand;
    else if (event.use == HSASAN_USE_FIND_FUNCTION)
        event.kernel = (const char *)operand;
    else if (event.use == HSASAN_USE_FIND_KERNEL)
        name_kernel((const void *)operand, &event, &(struct hsasan_kernel){0});

    const struct hsasan_code_event *outer = hsasan_loading;
    hsasan_loading = &event;
    event.status = ((function)real)(a[0], a[1], a[2], a[3], a[4], a[5], stack_words[0], stack_words[1]);
    hsasan_loading = outer;
    if (finds && a[0])
        event.handle = *(const uintptr_t *)a[0];
    tell(&event, false);
    return event.status;
}

bool hsasan_watch_code(uint32_t hook, struct hsasan_site site, uintptr_t real, const uintptr_t *registers,
                       const uintptr_t *stack_words, uintptr_t *result)
{
    const struct watched *row = &watched[hook];
    uintptr_t operand = registers[row->word];
    if (row->use == HSASAN_USE_NONE || (row->field >= 0 && !operand))
        return false;
    if (row->field >= 0)
        operand = *(const uintptr_t *)(operand + row->field);

    if (row->use == HSASAN_USE_LAUNCH_KERNEL) {
        launch_kernel((const void *)operand, site);
    } else if (row->use == HSASAN_USE_LAUNCH_FUNCTION) {
        launch_function(operand, site);
    } else if (on_mock()) {
        *result = load_or_find((struct hsasan_code_event){.use = row->use, .site = site}, operand, real, registers, stack_words);
        return true;
    }
    return false;
}

void hsasan_check_offload(const void *region, struct hsasan_site site)
{
    if (!hsasan_mock_active() || *slot_of(region) == region)
        return;
    struct hsasan_image image = hsasan_image_at(region);
    /* Of all the regions of a large file, only the first costs a search of it. */
    if (image.path && *slot_of((void *)image.start) != (void *)image.start)
        tell(&(struct hsasan_code_event){.use = HSASAN_USE_OFFLOAD, .path = image.path, .site = site}, false);
    *slot_of((void *)image.start) = (void *)image.start;
    *slot_of(region) = region;
}

bool hsasan_nothing_ran(void)
{
    if (!suspicious || launched || !hsasan_enter())
        return false;
    bool said = goNothingRan();
    hsasan_leave();
    return said;
}

/* Not declared noreturn, so that it ends with a jump and adds no frame to a backtrace. */
HSASAN_EXPORT void hook_abort(void) __asm__("abort");

static __attribute__((noinline)) void explain_abort(const void *caller)
{
    /* With no lock taken: a program may abort while another thread holds the dynamic linker's. */
    if (!hsasan_mock_active() || (launched && !hsasan_loading) || hsasan_library_at(caller) != LIBRARY_HIP)
        return;
    tell(hsasan_loading ? hsasan_loading : &(struct hsasan_code_event){.site = {"abort", hook_abort, caller}}, true);
}

static void *next_abort;

__attribute__((constructor)) static void find_abort(void) { hsasan_next(&next_abort, "abort"); }

void hook_abort(void)
{
    explain_abort(__builtin_return_address(0));
    ((void (*)(void))hsasan_next(&next_abort, "abort"))();
}
