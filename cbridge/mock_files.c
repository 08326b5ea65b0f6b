/* The mock's files: /dev/kfd, the render nodes and the topology in sysfs. */
#undef _FORTIFY_SOURCE /* it would define open inline */
#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "_cgo_export.h"
#include "mock_hooks.h"

#define TOPOLOGY "/sys/devices/virtual/kfd/kfd/topology/"
#define RENDER_NODE "/dev/dri/renderD"

/* What open_ours returns for a path that is not the mock's. */
enum { NOT_OURS = -2 };

static bool starts_with(const char *text, const char *prefix) { return !strncmp(text, prefix, strlen(prefix)); }

/* libc declares paths non-null, yet answers a null one with EFAULT, and so must we. */
static bool is_absolute(const char *volatile path) { return path && path[0] == '/'; }

/* Starts Go if need be. The answer outlives a fork, whose child must not find a real GPU instead. */
static bool mock_chosen(void)
{
    static bool chosen;
    if (hsasan_start() && hsasan_mock_active())
        __atomic_store_n(&chosen, true, __ATOMIC_RELAXED);
    return __atomic_load_n(&chosen, __ATOMIC_RELAXED);
}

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

static bool runtime_loaded(void) { return dl_iterate_phdr(search_runtime, "") != 0; }

static int open_kfd(void)
{
    char arch[16] = "";
    if (!MOCK_CALL(goMockArch(arch, sizeof arch - 1), false))
        return errno = ENODEV, -1;
    /* No call says which GPUs a runtime supports, but it holds the name of each. */
    bool known = dl_iterate_phdr(search_runtime, arch) >= 0;
    const char *xnack = getenv("HSA_XNACK");
    MOCK_CALL(goMockOpen(known, xnack && !strcmp(xnack, "1")), false);
    return mock_open_node(MOCK_KFD_NODE);
}

/* The text comes through a pipe, to which no limit on file sizes applies. */
static int open_text(const char *path)
{
    char text[2048];
    int ends[2], length = MOCK_CALL(goMockReadFile((char *)path, text, sizeof text), -1);
    if (length < 0)
        return errno = ENOENT, -1;
    if (pipe2(ends, O_CLOEXEC))
        return -1;
    bool written = write(ends[1], text, length) == length;
    close(ends[1]);
    if (!written)
        return close(ends[0]), errno = EIO, -1;
    return ends[0];
}

static int open_ours(const char *path)
{
    if (!is_absolute(path))
        return NOT_OURS;
    if (!strcmp(path, "/dev/kfd"))
        return mock_chosen() ? open_kfd() : NOT_OURS;
    /* lsmod reads the module's state too, and must not start Go. */
    if (starts_with(path, TOPOLOGY) || (!strcmp(path, "/sys/module/amdgpu/initstate") && runtime_loaded()))
        return mock_chosen() ? open_text(path) : NOT_OURS;
    if (starts_with(path, RENDER_NODE) && hsasan_mock_active()) {
        long index = strtol(path + strlen(RENDER_NODE), NULL, 10) - MOCK_FIRST_RENDER_MINOR;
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
        int fd = open_ours(path);                                                                  \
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
        int fd = open_ours(path);                                                                  \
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
    if (!strcmp(command, "lsmod | grep amdgpu") && runtime_loaded() && mock_chosen())
        command = "echo amdgpu";
    return next_popen()(command, mode);
}

/* The only directory that runtimes list is the topology's nodes. A real stream on "/" stands in for it. */
static __thread struct {
    DIR *stream;
    int read, count;
    struct dirent64 entry;
} nodes;

MOCK_DEFINE_NEXT(opendir)
HSASAN_EXPORT DIR *opendir(const char *path)
{
    bool lists_nodes = is_absolute(path) && (!strcmp(path, TOPOLOGY "nodes") || !strcmp(path, TOPOLOGY "nodes/"));
    if (!lists_nodes || !mock_chosen())
        return next_opendir()(path);
    nodes.read = 0;
    nodes.count = MOCK_CALL(goMockNodes(), 0);
    return nodes.stream = next_opendir()("/");
}

static void *next_node(void)
{
    if (nodes.read == nodes.count)
        return NULL;
    nodes.entry = (struct dirent64){.d_ino = 1, .d_reclen = sizeof nodes.entry, .d_type = DT_DIR, .d_name = {'0' + nodes.read++}};
    return &nodes.entry;
}

MOCK_DEFINE_NEXT(readdir)
HSASAN_EXPORT struct dirent *readdir(DIR *stream) { return stream == nodes.stream ? next_node() : next_readdir()(stream); }

MOCK_DEFINE_NEXT(readdir64)
HSASAN_EXPORT struct dirent64 *readdir64(DIR *stream) { return stream == nodes.stream ? next_node() : next_readdir64()(stream); }

MOCK_DEFINE_NEXT(closedir)
HSASAN_EXPORT int closedir(DIR *stream)
{
    if (stream == nodes.stream)
        nodes.stream = NULL;
    return next_closedir()(stream);
}
