/* Notices AMD's OpenCL runtime being loaded. Every loader, linked in or not, asks a vendor's library for one function with
 * dlsym, and then calls the rest through the table that each handle starts with. Go puts our entry points into that table. */
#include "call.h"
#include "zz_hooks.h"

#include <dlfcn.h>
#include <string.h>

static void adopt(void *(*find_extension)(const char *))
{
    int32_t (*list_platforms)(uint32_t, uintptr_t *, uint32_t *) = find_extension ? find_extension("clIcdGetPlatformIDsKHR") : NULL;
    uintptr_t platform = 0, ignored;
    if (list_platforms && list_platforms(1, &platform, NULL) == 0 && platform && hsasan_keep_loaded(find_extension))
        hsasan_raise(HOOK_opencl_loaded, 0, (uintptr_t[4]){platform}, &ignored);
}

void *hsasan_find_opencl_entry(void *library, const char *name)
{
    static bool adopted;
    void *found = dlsym(library, name);
    const char *path = found ? hsasan_module_at((uintptr_t)found) : NULL;
    if (path && strstr(path, "libamdocl") && hsasan_checks_are_on() && hsasan_start() && !__atomic_exchange_n(&adopted, true, __ATOMIC_SEQ_CST)) {
        adopt(dlsym(library, "clGetExtensionFunctionAddress"));
        dlerror();
    }
    return found;
}
