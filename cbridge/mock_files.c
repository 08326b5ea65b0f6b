/* Opening the mock's files: /dev/kfd, the render nodes, and those in sysfs. */
#undef _FORTIFY_SOURCE /* it would define open inline */
#include <fcntl.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "_cgo_export.h"
#include "mock_hooks.h"

/* What open_ours returns for a path that is not the mock's. */
enum { NOT_OURS = -2 };

/* Stops at an HSA runtime, with 1 if its constants hold the text and -1 if not. */
static int search_runtime(struct dl_phdr_info *object, size_t size, void *text)
{
    (void)size;
    if (!strstr(object->dlpi_name, "libhsa-runtime64"))
        return 0;
    for (const ElfW(Phdr) *s = object->dlpi_phdr; s < object->dlpi_phdr + object->dlpi_phnum; s++) {
        bool constant = s->p_type == PT_LOAD && (s->p_flags & (PF_R | PF_W)) == PF_R;
        if (constant && memmem((void *)(object->dlpi_addr + s->p_vaddr), s->p_filesz, text, strlen(text)))
            return 1;
    }
    return -1;
}

static bool runtime_holds(const char *text) { return dl_iterate_phdr(search_runtime, (void *)text) > 0; }

/* A release that the runtime is of or later than, told by a function that was new in it. */
static int runtime_release(void)
{
    return runtime_holds("hsa_amd_memory_get_preferred_copy_engine") ? 700 : runtime_holds("hsa_amd_signal_wait_all") ? 604 : 0;
}

static int open_kfd(void)
{
    char arch[16] = "";
    if (!MOCK_CALL(goMockArch(arch, sizeof arch - 1), false))
        return errno = ENODEV, -1;
    /* No call says which GPUs a runtime supports, but it holds the name of each. */
    bool known = dl_iterate_phdr(search_runtime, arch) >= 0;
    const char *xnack = getenv("HSA_XNACK");
    MOCK_CALL(goMockOpen(known, xnack && !strcmp(xnack, "1"), runtime_release()), false);
    return mock_open_node(MOCK_KFD_NODE);
}

static int open_ours(const char *volatile path, int flags)
{
    if (!path) /* libc declares paths non-null, yet answers a null one with EFAULT, and so must we */
        return NOT_OURS;
    if (!strcmp(path, "/dev/kfd"))
        return mock_chosen() ? open_kfd() : NOT_OURS;
    if (mock_owns(path))
        return mock_open_text(path, flags);
    const char *minor = hsasan_after_prefix(path, "/dev/dri/renderD");
    if (minor && hsasan_mock_active()) {
        long index = strtol(minor, NULL, 10) - MOCK_FIRST_RENDER_MINOR;
        if (index >= 0 && index < MOCK_MAX_GPUS)
            return mock_open_node(index);
    }
    return NOT_OURS;
}

#define OPEN_HOOK(name, parameters, ...)                                                           \
    HSASAN_EXPORT int name parameters;                                                             \
    MOCK_DEFINE_NEXT(name)                                                                         \
    HSASAN_EXPORT int name parameters                                                              \
    {                                                                                              \
        int fd = open_ours(path, flags);                                                           \
        return fd != NOT_OURS ? fd : next_##name()(__VA_ARGS__);                                   \
    }

#define MODE_ARGUMENT                                                                              \
    ({                                                                                             \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0;                         \
        va_end(rest);                                                                              \
        mode;                                                                                      \
    })

OPEN_HOOK(open, (const char *path, int flags, ...), path, flags, MODE_ARGUMENT)
OPEN_HOOK(open64, (const char *path, int flags, ...), path, flags, MODE_ARGUMENT)
OPEN_HOOK(openat, (int directory, const char *path, int flags, ...), directory, path, flags, MODE_ARGUMENT)
OPEN_HOOK(openat64, (int directory, const char *path, int flags, ...), directory, path, flags, MODE_ARGUMENT)
OPEN_HOOK(__open_2, (const char *path, int flags), path, flags)
OPEN_HOOK(__open64_2, (const char *path, int flags), path, flags)
OPEN_HOOK(__openat_2, (int directory, const char *path, int flags), directory, path, flags)
OPEN_HOOK(__openat64_2, (int directory, const char *path, int flags), directory, path, flags)

#define FOPEN_HOOK(name)                                                                           \
    MOCK_DEFINE_NEXT(name)                                                                         \
    HSASAN_EXPORT FILE *name(const char *path, const char *mode)                                   \
    {                                                                                              \
        int fd = open_ours(path, mode[0] == 'r' ? O_RDONLY : O_WRONLY);                            \
        if (fd == NOT_OURS)                                                                        \
            return next_##name()(path, mode);                                                      \
        return fd < 0 ? NULL : fdopen(fd, "r");                                                    \
    }

FOPEN_HOOK(fopen)
FOPEN_HOOK(fopen64)

/* Older rocminfo asks a shell whether the driver is loaded. */
MOCK_DEFINE_NEXT(popen)
HSASAN_EXPORT FILE *popen(const char *command, const char *mode)
{
    if (!strcmp(command, "lsmod | grep amdgpu") && mock_rocm_loaded() && mock_chosen())
        command = "echo amdgpu";
    return next_popen()(command, mode);
}
