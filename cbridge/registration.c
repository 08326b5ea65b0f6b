/* The entry points that register GPU code with HIP and CUDA. */
#include "registration.h"
#include "call.h"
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

/* Who called which of our functions. */
struct site {
    const char *function;
    const void *entry, *caller;
};
#define SITE(function) ((struct site){#function, function, __builtin_return_address(0)})

/* Returns false if the call should go on as it would without us. */
static bool report(struct hsasan_misuse *misuse, struct site site)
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

static void track(void *handle, const void *wrapper, enum api api, bool refused, const void *caller)
{
    struct hsasan_image image = hsasan_image_at(caller);
    struct hsasan_origin origin = {.cuda = api == API_cuda, .start = image.start, .end = image.end};
    for (int call = 0; call < HSASAN_HANDLE_CALLS && !refused; call++)
        if (call_names[api][call][0])
            origin.real[call] = hsasan_peek_real(call_names[api][call], caller);
    hsasan_add_module(handle, wrapper, image.path, &origin);
}

/* With no runtime loaded, only a weak reference can have led here, and every call does nothing. */
HSASAN_EXPORT void *__cudaRegisterFatBinary(const void *wrapper)
{
    module_function real = hsasan_peek_real(__func__, __builtin_return_address(0));
    void *handle = real ? real(wrapper) : NULL;
    if (handle)
        track(handle, wrapper, API_cuda, false, __builtin_return_address(0));
    return handle;
}

HSASAN_EXPORT void *__hipRegisterFatBinary(const void *wrapper)
{
    struct site site = SITE(__hipRegisterFatBinary);
    module_function real = hsasan_peek_real(site.function, site.caller);
    if (!real)
        return NULL;

    struct hsasan_misuse misuse = {.address = (uintptr_t)wrapper};
    hsasan_inspect_wrapper(wrapper, &misuse);
    bool refused = misuse.problem && report(&misuse, site);
    void *handle = refused ? NULL : real(wrapper);
    if (!handle && !misuse.problem) {
        hsasan_explain_refusal(wrapper, &misuse);
        refused = misuse.problem && report(&misuse, site);
    }
    /* The calls that follow take this handle and do nothing, so that one mistake gets one report. */
    static char placeholder;
    if (refused)
        handle = &placeholder;
    if (handle)
        track(handle, wrapper, API_hip, refused, site.caller);
    return handle;
}

/* Whether a live handle has reached another runtime than the one that issued it. */
static bool is_foreign(const struct hsasan_origin *origin, enum api api, enum hsasan_handle_call call, struct site site)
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

/* Checks a call's handle, and returns the function to forward it to, or null for none. */
static handle_function admit(enum api api, enum hsasan_handle_call call, struct site site, void *handle, const void *host, const char *name)
{
    struct hsasan_origin origin;
    struct hsasan_misuse misuse = {.problem = hsasan_find_module(handle, &origin), .address = (uintptr_t)handle};
    if (!misuse.problem && is_foreign(&origin, api, call, site))
        misuse.problem = HSASAN_FOREIGN_HANDLE;
    if (!misuse.problem) {
        if (call == HSASAN_FUNCTION && api == API_hip)
            hsasan_add_kernel(handle, host, name);
        if (call == HSASAN_UNREGISTER)
            hsasan_remove_module(handle);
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

/* HIP allocates a __managed__ variable as it is registered, and stores its address in `slot`. */
static void name_managed_variable(void *const *slot, const char *name)
{
    uintptr_t ignored;
    if (hsasan_running() && hsasan_shared.checks)
        hsasan_raise(HOOK_managed_variable, 0, (uintptr_t[4]){(uintptr_t)*slot, (uintptr_t)name, strlen(name)}, &ignored);
}

#define HOOK(api, call, suffix)                                                                    \
    HSASAN_EXPORT void __##api##suffix(PARAMETERS)                                                 \
    {                                                                                              \
        handle_function real = admit(API_##api, HSASAN_##call, SITE(__##api##suffix), handle, host, name); \
        if (real)                                                                                  \
            real(ARGUMENTS);                                                                       \
        if (real && API_##api == API_hip && HSASAN_##call == HSASAN_MANAGED_VAR)                   \
            name_managed_variable(host, name);                                                     \
    }
HANDLE_CALLS(HOOK)

void hsasan_check_launch(const void *host_stub, const char *function, const void *entry, const void *caller)
{
    struct hsasan_misuse misuse;
    if (!hsasan_kernel_is_gone(host_stub, &misuse))
        return;
    /* A library that is still there is in its destructors, or past them. */
    const char *now = hsasan_image_at(host_stub).path;
    bool loaded = now && misuse.owner && !strcmp(now, misuse.owner);
    misuse.problem = loaded ? HSASAN_UNREGISTERED_KERNEL : HSASAN_UNLOADED_KERNEL;
    report(&misuse, (struct site){function, entry, caller});
}
