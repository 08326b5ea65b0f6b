/* Remembers the registered modules and their kernels, and the last ones to be unregistered. */
#include "registration.h"
#include "hsasan.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RETIRED = 1024 };

struct kernel {
    const void *stub;
    const char *name; /* the library's string; in a retired module, part of `names` */
    bool has_code;
};

/* One source file's registration. */
struct module {
    struct module *next;
    void *handle;
    const void *wrapper;
    char *library;
    struct hsasan_origin origin;
    unsigned references; /* HIP gives the same handle to all who register one bundle */

    struct kernel *kernels;
    size_t count, capacity;
    uintptr_t lowest, highest; /* of the stubs */
    char *names;
};

/* The lists have the newest first, which is the one that a constructor or destructor asks for. */
static struct module *live, *_Atomic retired;
static size_t retired_count;
static bool incomplete; /* memory ran out, so that an unknown handle may be a good one */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void hold(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }
static void hold_across_fork(void) { pthread_atfork(hold, unlock, unlock); }

static void lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hold_across_fork);
    hold();
}

static struct module *with_handle(struct module *list, void *handle)
{
    while (list && list->handle != handle)
        list = list->next;
    return list;
}

static struct module *without(struct module *list, struct module *module)
{
    struct module **link = &list;
    while (*link != module)
        link = &(*link)->next;
    *link = module->next;
    return list;
}

static void forget(struct module *module)
{
    retired = without(retired, module);
    retired_count--;
    free(module->kernels);
    free(module->names);
    free(module->library);
    free(module);
}

/* A library that is loaded again in the same place registers the same kernels. */
static void forget_previous_load(const struct module *loaded)
{
    for (struct module *module = retired; module; module = module->next) {
        if (module->wrapper == loaded->wrapper && strcmp(module->library, loaded->library) == 0) {
            forget(module);
            return;
        }
    }
}

static void add_module(void *handle, const void *wrapper, const char *library, const struct hsasan_origin *origin)
{
    struct module *module = malloc(sizeof *module);
    char *path = strdup(library ? library : "");
    if (!module || !path) {
        free(module);
        free(path);
        incomplete = true;
        return;
    }
    *module = (struct module){.next = live, .handle = handle, .wrapper = wrapper, .library = path,
                              .origin = *origin, .references = 1, .lowest = UINTPTR_MAX};
    live = module;
    forget_previous_load(module);
}

void hsasan_add_module(void *handle, const void *wrapper, const char *library, const struct hsasan_origin *origin)
{
    lock();
    struct module *shared = with_handle(live, handle);
    if (shared) {
        shared->references++;
        shared->origin = *origin; /* the earlier runtime may have been unloaded without a word */
    } else {
        add_module(handle, wrapper, library, origin);
    }
    unlock();
}

enum hsasan_problem hsasan_find_module(void *handle, struct hsasan_origin *origin)
{
    if (!handle)
        return HSASAN_NULL_HANDLE;
    enum hsasan_problem problem = HSASAN_NO_PROBLEM;
    lock();
    struct module *module = with_handle(live, handle);
    if (module) {
        *origin = module->origin;
    } else {
        problem = incomplete ? HSASAN_UNTRACKED : with_handle(retired, handle) ? HSASAN_STALE_HANDLE : HSASAN_UNKNOWN_HANDLE;
    }
    unlock();
    return problem;
}

char *hsasan_module_owner(void *handle)
{
    lock();
    struct module *module = with_handle(live, handle);
    if (!module)
        module = with_handle(retired, handle);
    char *path = module ? strdup(module->library) : NULL;
    unlock();
    return path;
}

static bool make_room(struct module *module)
{
    if (module->count < module->capacity)
        return true;
    size_t capacity = 2 * module->capacity + 8;
    struct kernel *kernels = reallocarray(module->kernels, capacity, sizeof *kernels);
    if (!kernels) {
        incomplete = true;
        return false;
    }
    module->kernels = kernels;
    module->capacity = capacity;
    return true;
}

void hsasan_add_kernel(void *handle, const void *stub, const char *name)
{
    lock();
    struct module *module = with_handle(live, handle);
    if (module && make_room(module)) {
        module->kernels[module->count++] = (struct kernel){stub, name, false};
        if ((uintptr_t)stub < module->lowest)
            module->lowest = (uintptr_t)stub;
        if ((uintptr_t)stub > module->highest)
            module->highest = (uintptr_t)stub;
    }
    unlock();
}

/* A string that is not the library's own may be gone. */
static const char *name_of(const struct kernel *kernel, const struct module *module)
{
    return (uintptr_t)kernel->name >= module->origin.start && (uintptr_t)kernel->name < module->origin.end ? kernel->name : "";
}

/* The library is about to be unmapped, and its strings with it. */
static void copy_names(struct module *module)
{
    size_t size = 0;
    for (struct kernel *kernel = module->kernels; kernel < module->kernels + module->count; kernel++) {
        kernel->name = name_of(kernel, module);
        size += strlen(kernel->name) + 1;
    }
    char *next = module->names = malloc(size);
    if (!next)
        module->count = 0;
    for (struct kernel *kernel = module->kernels; kernel < module->kernels + module->count; kernel++) {
        const char *name = kernel->name;
        kernel->name = next;
        next = stpcpy(next, name) + 1;
    }
}

static void retire(struct module *module)
{
    copy_names(module);
    live = without(live, module);
    module->next = retired;
    retired = module;
    if (++retired_count > MAX_RETIRED) {
        while (module->next)
            module = module->next;
        forget(module);
    }
}

void hsasan_remove_module(void *handle)
{
    lock();
    struct module *module = with_handle(live, handle);
    if (module && --module->references == 0)
        retire(module);
    unlock();
}

static struct module *first_dangling(void)
{
    uintptr_t loaded = 0; /* a large library has hundreds of modules in a row */
    for (struct module *module = live; module; module = module->next) {
        const struct hsasan_origin *origin = &module->origin;
        if (!origin->may_dangle || origin->start == loaded)
            continue;
        if (hsasan_image_at(module->wrapper).path)
            loaded = origin->start;
        else if (hsasan_image_at(origin->real[HSASAN_UNREGISTER]).path)
            return module;
        else
            module->origin.may_dangle = false; /* the runtime went with it */
    }
    return NULL;
}

bool hsasan_take_dangling(struct hsasan_misuse *misuse)
{
    if (!__atomic_load_n(&live, __ATOMIC_RELAXED))
        return false;
    lock();
    struct module *found = first_dangling();
    if (found) {
        *misuse = (struct hsasan_misuse){.problem = HSASAN_STILL_REGISTERED, .address = (uintptr_t)found->handle, .owner = strdup(found->library)};
        uintptr_t start = found->origin.start;
        for (struct module *module = found; module; module = module->next) {
            if (module->origin.start == start && module->origin.may_dangle) {
                module->origin.may_dangle = false;
                module->origin.end = start; /* its strings are gone, but a late unregistering is welcome */
            }
        }
    }
    unlock();
    return found;
}

static struct kernel *find_kernel(struct module *list, const void *stub, struct module **owner)
{
    for (*owner = list; *owner; *owner = (*owner)->next) {
        const struct module *module = *owner;
        if ((uintptr_t)stub < module->lowest || (uintptr_t)stub > module->highest)
            continue;
        for (size_t i = 0; i < module->count; i++)
            if (module->kernels[i].stub == stub)
                return &module->kernels[i];
    }
    return NULL;
}

bool hsasan_find_kernel(const void *stub, struct hsasan_kernel *found)
{
    lock();
    struct module *owner;
    struct kernel *kernel = find_kernel(live, stub, &owner);
    if (kernel)
        *found = (struct hsasan_kernel){name_of(kernel, owner), owner->wrapper, kernel->has_code, owner->origin.no_code};
    unlock();
    return kernel;
}

void hsasan_note_code(const void *stub)
{
    lock();
    struct module *owner;
    struct kernel *kernel = find_kernel(live, stub, &owner);
    if (kernel)
        kernel->has_code = true;
    unlock();
}

bool hsasan_kernel_is_gone(const void *stub, struct hsasan_misuse *misuse)
{
    if (!retired)
        return false;
    lock();
    struct module *owner, *successor;
    struct kernel *kernel = find_kernel(retired, stub, &owner);
    /* Another library may have the address now, or share a template's stub. */
    bool gone = kernel && !incomplete && !find_kernel(live, stub, &successor);
    if (gone) {
        *misuse = (struct hsasan_misuse){.address = (uintptr_t)stub, .symbol = strdup(kernel->name), .owner = strdup(owner->library)};
    } else if (kernel) {
        *kernel = owner->kernels[--owner->count];
    }
    unlock();
    return gone;
}
