/* Which paths in sysfs are the mock's, and the calls that look at them without opening them. */
#undef _FORTIFY_SOURCE /* it would define readlink inline */
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "_cgo_export.h"
#include "mock_hooks.h"

static bool is_under(const char *path, const char *directory)
{
    const char *rest = hsasan_after_prefix(path, directory);
    return rest && (!*rest || *rest == '/');
}

/* The answer outlives a fork, whose child must not find a real GPU instead. */
bool mock_chosen(void)
{
    static bool chosen;
    if (hsasan_start() && hsasan_mock_active())
        __atomic_store_n(&chosen, true, __ATOMIC_RELAXED);
    return __atomic_load_n(&chosen, __ATOMIC_RELAXED);
}

static int is_from_rocm(struct dl_phdr_info *object, size_t size, void *unused)
{
    const char *path = object->dlpi_name;
    return hsasan_library_of(path) == LIBRARY_HSA || strstr(path, "librocm_smi") || strstr(path, "libamd_smi");
}

bool mock_rocm_loaded(void) { return dl_iterate_phdr(is_from_rocm, NULL); }

bool mock_owns(const char *volatile path)
{
    /* libc declares paths non-null, yet answers a null one with EFAULT, and so must we. */
    if (!path || !is_under(path, "/sys"))
        return false;
    if (is_under(path, "/sys/devices/virtual/kfd") || is_under(path, "/sys/class/kfd"))
        return mock_chosen();
    /* lsmod reads the module's state too, and must not start Go. Older rocm-smi has cat read it. */
    if (is_under(path, "/sys/module/amdgpu"))
        return (mock_rocm_loaded() || !strcmp(program_invocation_short_name, "cat")) && mock_chosen();
    /* Nor must a program that draws. */
    if (is_under(path, "/sys/class/drm") || strstr(path, MOCK_PCI_DOMAIN ":"))
        return mock_rocm_loaded() && mock_chosen();
    return false;
}

struct mock_entry mock_lookup(const char *path, bool follow)
{
    struct mock_entry entry = {0};
    entry.type = MOCK_CALL(goMockLookup((char *)path, follow, entry.text, sizeof entry.text - 1), 0);
    return entry;
}

/* The text comes through a pipe, to which no limit on file sizes applies. */
int mock_open_text(const char *path, int flags)
{
    struct mock_entry entry = mock_lookup(path, true);
    bool is_directory = entry.type == S_IFDIR;
    if (!entry.type)
        return errno = ENOENT, -1;
    if (is_directory != !!(flags & O_DIRECTORY))
        return errno = is_directory ? EISDIR : ENOTDIR, -1;
    if ((flags & O_ACCMODE) != O_RDONLY)
        return errno = EACCES, -1;
    int ends[2], length = strlen(entry.text);
    if (pipe2(ends, O_CLOEXEC))
        return -1;
    bool ready = write(ends[1], entry.text, length) == length;
    close(ends[1]);
    if (ready && is_directory)
        ready = !futimens(ends[0], (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {.tv_sec = MOCK_DIRECTORY_SECONDS}});
    if (!ready)
        return close(ends[0]), errno = EIO, -1;
    return ends[0];
}

/* Out of line, so that other paths do not need the room on the stack. */
static __attribute__((noinline)) const char *real_path_like(const char *path, bool follow)
{
    switch (mock_lookup(path, follow).type) {
    case S_IFDIR:
        return "/proc/sys";
    case S_IFLNK:
        return "/proc/self";
    case S_IFREG:
        return "/proc/version";
    default:
        return ""; /* gives ENOENT */
    }
}

/* Replaces a path of the mock's with a real, read-only one of the same type. */
static const char *stand_in(const char *path, bool follow) { return mock_owns(path) ? real_path_like(path, follow) : path; }

/* An allocator may call these before constructors, when dlsym could call the allocator. */
#define FORWARD(name, equivalent, ...) (__atomic_load_n(&found_##name, __ATOMIC_RELAXED) ? next_##name()(__VA_ARGS__) : (equivalent))

#define STAT_HOOK(name, type, fstatat, flags)                                                     \
    MOCK_DEFINE_NEXT(name)                                                                         \
    HSASAN_EXPORT int name(const char *path, struct type *status)                                  \
    {                                                                                              \
        path = stand_in(path, !(flags));                                                           \
        return FORWARD(name, fstatat(AT_FDCWD, path, status, flags), path, status);                \
    }

STAT_HOOK(stat, stat, fstatat, 0)
STAT_HOOK(stat64, stat64, fstatat64, 0)
STAT_HOOK(lstat, stat, fstatat, AT_SYMLINK_NOFOLLOW)
STAT_HOOK(lstat64, stat64, fstatat64, AT_SYMLINK_NOFOLLOW)

/* This is stat to a library built on glibc before 2.33, as AMD's are. On x86-64 the version makes no difference. */
HSASAN_EXPORT int __xstat(int version, const char *path, struct stat *status) { return stat(path, status); }
HSASAN_EXPORT int __xstat64(int version, const char *path, struct stat64 *status) { return stat64(path, status); }

MOCK_DEFINE_NEXT(access)
HSASAN_EXPORT int access(const char *path, int mode)
{
    path = stand_in(path, true);
    return FORWARD(access, faccessat(AT_FDCWD, path, mode, 0), path, mode);
}

static __attribute__((noinline)) ssize_t read_our_link(const char *path, char *target, size_t capacity)
{
    struct mock_entry entry = mock_lookup(path, false);
    if (entry.type != S_IFLNK)
        return errno = entry.type ? EINVAL : ENOENT, -1;
    size_t length = strnlen(entry.text, capacity);
    memcpy(target, entry.text, length);
    return length;
}

MOCK_DEFINE_NEXT(readlink)
HSASAN_EXPORT ssize_t readlink(const char *path, char *target, size_t capacity)
{
    if (mock_owns(path))
        return read_our_link(path, target, capacity);
    return FORWARD(readlink, readlinkat(AT_FDCWD, path, target, capacity), path, target, capacity);
}
