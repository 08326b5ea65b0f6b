/* The entry points that register GPU code with HIP and CUDA. */
#include "registration.h"
#include "call.h"
#include "gpu_code.h"
#include "managed.h"
#include "zz_hooks.h"

#include <stdlib.h>
#include <string.h>

#include "_cgo_export.h"

/* The longest call, __hipRegisterFunction, has a handle and nine more words. The others ignore the
 * words that they do not have. Each has the device-side name fourth. */
#define PARAMETERS void *handle, void *host, void *c, char *name, void *e, void *f, void *g, void *h, void *i, void *j
#define ARGUMENTS handle, host, c, name, e, f, g, h, i, j
typedef void (*handle_function)(PARAMETERS);
typedef void *(*module_function)(const void *wrapper);

#define SHARED_CALLS(X, api)                                                                       \
    X(api, FUNCTION, RegisterFunction)                                                             \
    X(api, VAR, RegisterVar)                                                                       \
    X(api, MANAGED_VAR, RegisterManagedVar)                                                        \
    X(api, SURFACE, RegisterSurface)                                                               \
    X(api, TEXTURE, RegisterTexture)                                                               \
    X(api, UNREGISTER, UnregisterFatBinary)
#define HANDLE_CALLS(X) SHARED_CALLS(X, hip) SHARED_CALLS(X, cuda) X(cuda, END, RegisterFatBinaryEnd)

enum api { API_hip, API_cuda, APIS };

#define NAME(api, call, suffix) [API_##api][HSASAN_##call] = "__" #api #suffix,
static const char call_names[APIS][HSASAN_HANDLE_CALLS][32] = {HANDLE_CALLS(NAME)};

#define SITE(function) ((struct hsasan_site){#function, function, __builtin_return_address(0)})

/* Returns false if the call should go on as it would without us. */
static bool report(struct hsasan_misuse *misuse, struct hsasan_site site)
{
    bool reported = false;
    uintptr_t pcs[HSASAN_MAX_FRAMES + 1] = {(uintptr_t)site.entry + 1};
    misuse->function = site.function;
    misuse->library = hsasan_image_at(site.caller).path;
    if (hsasan_start() && hsasan_shared.checks && hsasan_enter()) {
        hsasan_watch_exit();
        uint32_t frames = hsasan_capture_stack(pcs + 1, hsasan_shared.stack_depth, (uintptr_t)site.caller);
        reported = goBadRegistration(misuse, pcs, 1 + frames, hsasan_thread_id());
        hsasan_leave();
    }
    free(misuse->symbol);
    free(misuse->owner);
    return reported;
}

/* What became of a bundle. */
enum fate { ACCEPTED, MALFORMED, NO_CODE };

static void track(void *handle, const void *wrapper, enum api api, enum fate fate, const void *caller)
{
    struct hsasan_image image = hsasan_image_at(caller);
    struct hsasan_origin origin = {.cuda = api == API_cuda, .no_code = fate == NO_CODE, .start = image.start, .end = image.end};
    origin.may_dangle = fate == ACCEPTED && !image.is_program && (uintptr_t)wrapper >= image.start && (uintptr_t)wrapper < image.end;
    for (int call = 0; call < HSASAN_HANDLE_CALLS && fate != MALFORMED; call++)
        if (call_names[api][call][0])
            origin.real[call] = hsasan_peek_real(call_names[api][call], caller);
    if (fate == NO_CODE)
        origin.real[HSASAN_UNREGISTER] = NULL;
    hsasan_add_module(handle, wrapper, image.path, &origin);
}

/* With no runtime loaded, only a weak reference can have led here, and every call does nothing. */
HSASAN_EXPORT void *__cudaRegisterFatBinary(const void *wrapper)
{
    module_function real = hsasan_peek_real(__func__, __builtin_return_address(0));
    void *handle = real ? real(wrapper) : NULL;
    if (handle)
        track(handle, wrapper, API_cuda, ACCEPTED, __builtin_return_address(0));
    return handle;
}

/* Once it has started, HIP 5 loads a bundle as it is registered. */
static void *register_bundle(module_function real, const void *wrapper, struct hsasan_site site)
{
    struct hsasan_code_event event = {.use = HSASAN_USE_REGISTER, .site = site};
    if (!hsasan_mock_active())
        return real(wrapper);
    event.image = hsasan_bundle_of(wrapper);
    event.path = hsasan_image_at(wrapper).path;
    hsasan_loading = &event;
    void *handle = real(wrapper);
    hsasan_loading = NULL;
    return handle;
}

HSASAN_EXPORT void *__hipRegisterFatBinary(const void *wrapper)
{
    struct hsasan_site site = SITE(__hipRegisterFatBinary);
    module_function real = hsasan_peek_real(site.function, site.caller);
    if (!real)
        return NULL;
    hsasan_export_variables();

    struct hsasan_misuse misuse = {.problem = HSASAN_BAD_WRAPPER, .address = (uintptr_t)wrapper};
    bool safe = hsasan_wrapper_is_safe(wrapper), refused = !safe && report(&misuse, site);
    void *handle = refused ? NULL : register_bundle(real, wrapper, site);
    /* The magic and version are judged only after a refusal, since a newer HIP may know more of them. */
    if (!handle && safe && !hsasan_bundle_of(wrapper))
        refused = report(&misuse, site);
    /* The calls that follow take this handle and do nothing, so that one mistake gets one report. */
    static char placeholder;
    if (refused)
        handle = &placeholder;
    /* Once it has started, HIP 7 gives no handle for a bundle that has no code for the GPU.
     * That is no mistake of the library's, whose kernels may never be launched. */
    bool no_code = !handle && safe && hsasan_bundle_of(wrapper);
    if (no_code)
        handle = (void *)wrapper;
    if (handle)
        track(handle, wrapper, API_hip, refused ? MALFORMED : no_code ? NO_CODE : ACCEPTED, site.caller);
    return handle;
}

/* Whether a live handle has reached another runtime than the one that issued it. */
static bool is_foreign(const struct hsasan_origin *origin, enum api api, enum hsasan_handle_call call, struct hsasan_site site)
{
    if (origin->cuda != (api == API_cuda))
        return true;
    /* A destructor may end with a jump here, and then the return address is libc's. */
    if (call == HSASAN_UNREGISTER || call == HSASAN_END || !origin->real[call])
        return false;
    if ((uintptr_t)site.caller >= origin->start && (uintptr_t)site.caller < origin->end)
        return false;
    return hsasan_peek_real(site.function, site.caller) != origin->real[call];
}

/* Checks a call's handle, and returns the function to forward it to, or null for none. It may change the handle. */
static handle_function check_handle(enum api api, enum hsasan_handle_call call, struct hsasan_site site, void **argument, const void *host, const char *name)
{
    void *handle = *argument;
    struct hsasan_origin origin;
    struct hsasan_misuse misuse = {.problem = hsasan_find_module(handle, &origin), .address = (uintptr_t)handle};
    if (!misuse.problem && is_foreign(&origin, api, call, site))
        misuse.problem = HSASAN_FOREIGN_HANDLE;
    if (!misuse.problem) {
        if (call == HSASAN_FUNCTION && api == API_hip)
            hsasan_add_kernel(handle, host, name);
        if (call == HSASAN_UNREGISTER) {
            hsasan_remove_module(handle);
            hsasan_forget_kernels();
            if (hsasan_exits_under_kernels()) /* HIP would wait for them */
                return NULL;
        }
        if (origin.no_code)
            *argument = NULL;
        return origin.real[call];
    }

    handle_function real = hsasan_peek_real(site.function, site.caller);
    if (!real || misuse.problem == HSASAN_UNTRACKED)
        return real;
    if (call != HSASAN_UNREGISTER && call != HSASAN_END && hsasan_is_readable(name))
        misuse.symbol = strdup(name);
    misuse.owner = hsasan_module_owner(handle);
    return report(&misuse, site) ? NULL : real;
}

#define HOOK(api, call, suffix)                                                                    \
    HSASAN_EXPORT void __##api##suffix(PARAMETERS)                                                 \
    {                                                                                              \
        handle_function real = check_handle(API_##api, HSASAN_##call, SITE(__##api##suffix), &handle, host, name); \
        if (real && API_##api == API_hip && HSASAN_##call == HSASAN_UNREGISTER)                    \
            hsasan_drop_variables(handle);                                                         \
        if (real)                                                                                  \
            real(ARGUMENTS);                                                                       \
        if (real && API_##api == API_hip && HSASAN_##call == HSASAN_MANAGED_VAR)                   \
            hsasan_add_variable(handle, host, name, (size_t)e);                                    \
    }
HANDLE_CALLS(HOOK)

bool hsasan_check_launch(const void *host_stub, struct hsasan_site site)
{
    struct hsasan_misuse misuse;
    if (!hsasan_kernel_is_gone(host_stub, &misuse))
        return false;
    /* A library that is still there is in its destructors, or past them. */
    const char *now = hsasan_image_at(host_stub).path;
    bool loaded = now && misuse.owner && !strcmp(now, misuse.owner);
    misuse.problem = loaded ? HSASAN_UNREGISTERED_KERNEL : HSASAN_UNLOADED_KERNEL;
    report(&misuse, site);
    return true;
}

void hsasan_check_unloaded(struct hsasan_site site)
{
    struct hsasan_misuse misuse;
    while (hsasan_take_dangling(&misuse)) {
        hsasan_forget_kernels();
        report(&misuse, site);
    }
}
