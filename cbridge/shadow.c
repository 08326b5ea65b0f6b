/* Reserves shadow memory. This must precede Go, whose heap lands in that range one time in four. */
#include "hsasan.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

extern void __asan_init(void) __attribute__((weak, visibility("default")));

static bool low_reserved;

static bool reserve(uintptr_t start, uintptr_t end)
{
    const long flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    long got = syscall(SYS_mmap, start, end - start, (long)(PROT_READ | PROT_WRITE), flags, -1L, 0L);
    if (got != (long)start) {
        if (got != -1) /* kernels before 4.17 take the address as a hint */
            syscall(SYS_munmap, got, end - start);
        return false;
    }
    madvise((void *)start, end - start, MADV_DONTDUMP);
    return true;
}

/* The heap of a program that is not position-independent grows into the low part, so that is taken
 * at load. The high part waits, or a shell could no longer allocate after its own ulimit -v. */
__attribute__((constructor)) static void reserve_low(void)
{
    if (!__asan_init && !low_reserved)
        low_reserved = reserve(0x7fff8000, 0x8fff7000);
}

enum hsasan_shadow hsasan_reserve_shadow(void)
{
    const uintptr_t high_start = 0x2008fff7000, high_end = 0x10007fff8000;
    if (__asan_init || hsasan_host_asan(HSASAN_ASAN_OWNS))
        return HSASAN_SHADOW_HOST_ASAN;
    reserve_low();
    if (!low_reserved || !reserve(high_start, high_end))
        return HSASAN_SHADOW_NONE;
    madvise((void *)high_start, high_end - high_start, MADV_NOHUGEPAGE);
    return HSASAN_SHADOW_OWN;
}
