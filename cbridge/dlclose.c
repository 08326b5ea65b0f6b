/* Tells Go when a return address may have come to belong to another library, and has what was unloaded checked. */
#include "call.h"
#include "gpu_code.h"

#include <dlfcn.h>

HSASAN_EXPORT int dlclose(void *handle)
{
    int result = HSASAN_NEXT(dlclose)(handle);
    __atomic_add_fetch(&hsasan_shared.unloads, 1, __ATOMIC_RELAXED);
    if (result == 0 && !hsasan_is_own(__builtin_return_address(0)))
        hsasan_check_unloaded((struct hsasan_site){"dlclose", dlclose, __builtin_return_address(0)});
    return result;
}
