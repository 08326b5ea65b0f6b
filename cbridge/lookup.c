/* Finds the definitions that ours stand in front of. */
#include "hsasan.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

void *hsasan_next(void **cache, const char *name)
{
    void *found = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (!found)
        __atomic_store_n(cache, found = dlsym(RTLD_NEXT, name), __ATOMIC_RELAXED);
    return found;
}

bool hsasan_is_own(const void *address)
{
    extern const char __ehdr_start[] __attribute__((visibility("hidden")));
    extern const char _end[] __attribute__((visibility("hidden")));
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)_end;
}

static const void *base_of(const void *address)
{
    Dl_info info;
    return address && dladdr(address, &info) ? info.dli_fbase : NULL;
}

const char *hsasan_module_at(uintptr_t address)
{
    Dl_info info;
    return dladdr((void *)address, &info) ? info.dli_fname : NULL;
}

static void *open_loaded(const char *path) { return path && *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL; }

/* Looks in a loaded library and its dependencies. */
static void *search(const char *path, const char *name)
{
    void *handle = open_loaded(path);
    if (!handle)
        return NULL;
    void *found = dlsym(handle, name);
    dlclose(handle);
    return hsasan_is_own(found) ? NULL : found;
}

struct nth {
    int remaining;
    char path[4096];
};

static int copy_nth_path(struct dl_phdr_info *info, size_t size, void *data)
{
    struct nth *wanted = data;
    (void)size;
    if (wanted->remaining-- > 0)
        return 0;
    strncpy(wanted->path, info->dlpi_name, sizeof wanted->path - 1);
    return 1;
}

/* dlopen may not be called from inside dl_iterate_phdr, so each library takes a walk of its own. */
static void *search_everywhere(const char *name)
{
    void *found = NULL;
    for (int i = 0; !found; i++) {
        struct nth wanted = {.remaining = i};
        if (!dl_iterate_phdr(copy_nth_path, &wanted))
            break;
        found = search(wanted.path, name);
    }
    return found;
}

void *hsasan_find_real(const char *name, const void *caller)
{
    /* RTLD_NEXT misses a runtime that was loaded RTLD_LOCAL, as Python's extensions are. */
    void *found = dlsym(RTLD_NEXT, name);
    if (!found)
        found = search(hsasan_module_at((uintptr_t)caller), name);
    if (!found)
        found = search_everywhere(name);
    /* Callers cache the answer, so its library must stay. */
    if (found)
        open_loaded(hsasan_module_at((uintptr_t)found));
    dlerror();
    return found;
}

void *hsasan_runtime_at(const void *address)
{
    void *handle = open_loaded(hsasan_module_at((uintptr_t)address));
    if (handle && base_of(dlsym(handle, "hsa_init")) != base_of(address)) {
        dlclose(handle);
        handle = NULL;
    }
    dlerror();
    return handle;
}
