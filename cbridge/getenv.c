/* Answers the runtimes' questions about their environment. A linked library can initialise them
 * before any constructor of ours runs, so setenv would come too late. */
#include "call.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Switches that turn a caching allocator off, unless the user has set them or their other spelling. */
static const struct {
    const char *name, *value, *other;
} cache_switches[] = {
    {"PYTORCH_NO_CUDA_MEMORY_CACHING", "1", "PYTORCH_NO_HIP_MEMORY_CACHING"},
    {"PYTORCH_NO_HIP_MEMORY_CACHING", "1", "PYTORCH_NO_CUDA_MEMORY_CACHING"},
    {"LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "0", ""},
};

/* MemorySanitizer's strcmp objects to any string that an uninstrumented library has made. */
static bool is(const char *name, const char *wanted)
{
    while (*name && *name == *wanted)
        name++, wanted++;
    return *name == *wanted;
}

/* Not forwarded, as dlsym and allocators call getenv before forwarding can work. */
static char *lookup(const char *name)
{
    for (char **entry = environ; *name && entry && *entry; entry++) {
        size_t same = 0;
        while (name[same] && name[same] == (*entry)[same])
            same++;
        if (!name[same] && (*entry)[same] == '=')
            return *entry + same + 1;
    }
    return NULL;
}

/* We are loaded already, so the runtime's dlopen finds us by soname, wherever the file is. */
static char *with_our_tool(const char *theirs)
{
    static char tools[8192];
    snprintf(tools, sizeof tools, "libhsasan.so %s", theirs ? theirs : "");
    return tools;
}

static char *runtime_setting(const char *name, char *value, const void *caller)
{
    bool tools = is(name, "HSA_TOOLS_LIB");
    /* Fragments sit side by side with no unmapped page between, and are never really freed.
     * An active rocprofiler would otherwise keep the runtime from loading tools. */
    if (!tools && !is(name, "HSA_DISABLE_FRAGMENT_ALLOCATOR") && !is(name, "HSA_TOOLS_ROCPROFILER_V1_TOOLS"))
        return value;
    void *runtime = hsasan_runtime_at(caller);
    if (runtime)
        hsasan_explain_fork();
    if (!runtime || !hsasan_start() || !hsasan_shared.checks)
        return value;
    hsasan_shared.runtime = (uintptr_t)runtime;
    return tools ? with_our_tool(value) : "1";
}

HSASAN_EXPORT char *getenv(const char *name)
{
    char *value = lookup(name);
    if (name[0] == 'H' && name[1] == 'S')
        return runtime_setting(name, value, __builtin_return_address(0));
    if (!value && (name[0] == 'P' || name[0] == 'L'))
        for (size_t i = 0; i < sizeof cache_switches / sizeof *cache_switches; i++)
            if (is(name, cache_switches[i].name) && !lookup(cache_switches[i].other))
                return (char *)cache_switches[i].value;
    return value;
}
