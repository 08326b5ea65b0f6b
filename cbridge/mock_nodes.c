/* The mock's device nodes, and the ioctl and mmap calls on them. */
#include <linux/futex.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "_cgo_export.h"
#include "call.h"
#include "mock_hooks.h"
#include "mock_unmaps.h"

enum { KFD_IOCTL_TYPE = 'K', DRM_IOCTL_TYPE = 'd', KFD_WAIT_EVENTS = 0x0c };

/* A node is an empty memory file whose modification time says which node it is,
 * so that dup and close need no hooks. */
enum { NODE_SECONDS = 0x68736173 };

int mock_open_node(int node)
{
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {NODE_SECONDS, node - MOCK_KFD_NODE}};
    int fd = memfd_create("hsasan-node", MFD_CLOEXEC);
    if (fd >= 0 && futimens(fd, times))
        return close(fd), errno = ENODEV, -1;
    return fd;
}

int mock_node_of(int fd)
{
    if (fd < 0 || !hsasan_mock_active())
        return MOCK_NO_NODE;
    struct stat status;
    int saved = errno;
    bool is_node = !syscall(SYS_fstat, fd, &status) && !status.st_nlink && !status.st_size &&
               status.st_mtim.tv_sec == NODE_SECONDS && status.st_mtim.tv_nsec <= MOCK_MAX_GPUS;
    errno = saved;
    return is_node ? status.st_mtim.tv_nsec + MOCK_KFD_NODE : MOCK_NO_NODE;
}

/* How long this thread's next sleep may last, or 0 for as long as it asks. */
static __thread uint32_t patience_milliseconds;

/* A spinning waiter takes a core from the kernel that it waits for, so it is made to sleep instead.
 * It still has to look now and then: a kernel can change a signal without raising its event. */
uintptr_t hsasan_mock_wait_state(uintptr_t asked)
{
    enum { BLOCKED, ACTIVE };
    if ((uint32_t)asked != ACTIVE || !hsasan_mock_active())
        return asked;
    patience_milliseconds = 1;
    return BLOCKED;
}

/* ROCr takes an early timeout for a spurious wake-up. */
static uint32_t shorten(uint32_t milliseconds)
{
    if (patience_milliseconds && patience_milliseconds < milliseconds) {
        milliseconds = patience_milliseconds;
        patience_milliseconds += patience_milliseconds < 1000 ? 1 + patience_milliseconds / 4 : 0;
    }
    return milliseconds;
}

/* Sleeps here, not in Go, so that a waiting thread is as any other to signals, fork and exit. */
static int wait_for_events(void *arguments)
{
    uint32_t wakeup = 0, milliseconds = 0;
    int error = MOCK_CALL(goMockBeginWait(arguments, &wakeup, &milliseconds), ENODEV);
    if (error)
        return error;
    milliseconds = shorten(milliseconds);
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    uint64_t nanoseconds = deadline.tv_nsec + milliseconds * 1000000ull;
    deadline.tv_sec += nanoseconds / 1000000000;
    deadline.tv_nsec = nanoseconds % 1000000000;
    while (milliseconds && !__atomic_load_n(&wakeup, __ATOMIC_ACQUIRE)) {
        struct timespec *until = milliseconds == UINT32_MAX ? NULL : &deadline;
        if (syscall(SYS_futex, &wakeup, FUTEX_WAIT_BITSET_PRIVATE, 0, until, NULL, FUTEX_BITSET_MATCH_ANY) && errno == ETIMEDOUT)
            break;
    }
    return MOCK_CALL(goMockEndWait(arguments, &wakeup), ENODEV);
}

/* Each allocation makes several requests, so the driver's descriptor is remembered. Should its number
 * come to mean another file, nothing is lost: the console's requests have the same type, but no size. */
static int node_for(int fd, unsigned long request)
{
    static int driver = -1;
    if (_IOC_TYPE(request) == KFD_IOCTL_TYPE && _IOC_SIZE(request) && fd >= 0 && fd == __atomic_load_n(&driver, __ATOMIC_RELAXED) && hsasan_mock_active())
        return MOCK_KFD_NODE;
    int node = mock_node_of(fd);
    if (node == MOCK_KFD_NODE)
        __atomic_store_n(&driver, fd, __ATOMIC_RELAXED);
    return node;
}

MOCK_DEFINE_NEXT(ioctl)
HSASAN_EXPORT int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *arguments = va_arg(rest, void *);
    va_end(rest);
    int type = _IOC_TYPE(request), node = type == KFD_IOCTL_TYPE || type == DRM_IOCTL_TYPE ? node_for(fd, request) : MOCK_NO_NODE;
    if (node == MOCK_NO_NODE || (node == MOCK_KFD_NODE) != (type == KFD_IOCTL_TYPE))
        return next_ioctl()(fd, request, arguments);
    int saved = errno, error = EFAULT;
    if (arguments && node != MOCK_KFD_NODE)
        error = MOCK_CALL(goMockRenderIoctl(node, _IOC_NR(request), arguments), ENODEV);
    else if (arguments && _IOC_NR(request) == KFD_WAIT_EVENTS)
        error = wait_for_events(arguments);
    else if (arguments)
        error = MOCK_CALL(goMockIoctl(_IOC_NR(request), arguments), ENODEV);
    errno = error ? error : saved;
    return error ? -1 : 0;
}

MOCK_DEFINE_NEXT(mmap)
static void *map(void *address, size_t size, int protection, int flags, int fd, off_t offset, const void *caller)
{
    /* Go's runtime maps only anonymous memory, so it is never called back from here. */
    int node = flags & MAP_ANONYMOUS ? MOCK_NO_NODE : mock_node_of(fd);
    if (node >= 0) {
        uintptr_t mapped = flags & MAP_FIXED ? (uintptr_t)address : 0;
        int error = MOCK_CALL(goMockMmap(&mapped, size, protection, offset), ENODEV);
        return error ? (errno = error, MAP_FAILED) : (void *)mapped;
    }
    if (!address && flags & MAP_ANONYMOUS && !hsasan_is_own(caller))
        address = hsasan_wanted_address(size);
    if (node == MOCK_KFD_NODE) /* doorbells or registers: memory that nobody reads */
        flags |= MAP_ANONYMOUS, fd = -1, offset = 0;
    if (flags & MAP_FIXED)
        hsasan_end_mlocked(address, size, caller);
    /* An allocator may call this before constructors, when dlsym could call the allocator. */
    if (!__atomic_load_n(&found_mmap, __ATOMIC_RELAXED))
        return (void *)syscall(SYS_mmap, address, size, (long)protection, (long)flags, (long)fd, offset);
    return next_mmap()(address, size, protection, flags, fd, offset);
}

HSASAN_EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    void *mapped = map(address, size, protection, flags, fd, offset, __builtin_return_address(0));
    if (mapped != MAP_FAILED) /* what was there has gone, if only through a call inside libc */
        hsasan_mock_unmapped(mapped, size);
    return mapped;
}

HSASAN_EXPORT void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap"), leaf, nothrow));
