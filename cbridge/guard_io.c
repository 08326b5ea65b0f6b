/* A system call fails on a protected page, where a load would fault. So the functions that
 * give the kernel a buffer of the program's first open the pages that guard.c may have there. */
#include "guard.h"

#include <errno.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/uio.h>

typedef uintptr_t word;
typedef word (*function)(word, word, word, word, word, word, word);

static void pass_vector(word list, word count, enum hsasan_passing how, const void *caller)
{
    for (word i = 0; list && i < count && count <= IOV_MAX; i++) {
        const struct iovec *part = (const struct iovec *)list + i;
        /* Only the first part is sure to be filled. */
        hsasan_guard_passing(part->iov_base, part->iov_len, i > 0 && how == HSASAN_PASSING_IN ? HSASAN_PASSING_UNKNOWN : how, caller);
    }
}

static void pass_message(word message, enum hsasan_passing how, const void *caller)
{
    if (message)
        pass_vector((word)((const struct msghdr *)message)->msg_iov, ((const struct msghdr *)message)->msg_iovlen, how, caller);
}

static void pass_words(word a, word b, word c, word d, const void *caller)
{
    const word words[] = {a, b, c, d};
    for (size_t i = 0; i < HSASAN_LENGTH(words); i++)
        hsasan_guard_passing((const void *)words[i], 1, HSASAN_PASSING_UNKNOWN, caller);
}

#define CALLER __builtin_return_address(0)
#define BYTES(start, size, how) hsasan_guard_passing((const void *)(start), size, HSASAN_PASSING_##how, CALLER)
#define VECTOR(list, count, how) pass_vector(list, (unsigned)(count), HSASAN_PASSING_##how, CALLER)
#define MESSAGE(message, how) pass_message(message, HSASAN_PASSING_##how, CALLER)

/* Each row is a function, and what to do about its arguments a to g. */
#define FUNCTIONS(X)                                                                               \
    X(read, BYTES(b, c, IN)) X(__read_chk, BYTES(b, c, IN)) X(write, BYTES(b, c, OUT))             \
    X(pread, BYTES(b, c, IN)) X(__pread_chk, BYTES(b, c, IN)) X(pwrite, BYTES(b, c, OUT))          \
    X(pread64, BYTES(b, c, IN)) X(__pread64_chk, BYTES(b, c, IN)) X(pwrite64, BYTES(b, c, OUT))    \
    X(readv, VECTOR(b, c, IN)) X(writev, VECTOR(b, c, OUT))                                        \
    X(preadv, VECTOR(b, c, IN)) X(pwritev, VECTOR(b, c, OUT))                                      \
    X(preadv64, VECTOR(b, c, IN)) X(pwritev64, VECTOR(b, c, OUT))                                  \
    X(preadv64v2, VECTOR(b, c, IN)) X(pwritev64v2, VECTOR(b, c, OUT))                              \
    X(recv, BYTES(b, c, IN)) X(__recv_chk, BYTES(b, c, IN)) X(send, BYTES(b, c, OUT))              \
    X(recvfrom, BYTES(b, c, IN)) X(sendto, BYTES(b, c, OUT))                                       \
    X(recvmsg, MESSAGE(b, IN)) X(sendmsg, MESSAGE(b, OUT))                                         \
    X(process_vm_readv, VECTOR(b, c, IN)) X(process_vm_writev, VECTOR(b, c, OUT))                  \
    X(fread, BYTES(a, b * c, IN)) X(__fread_chk, BYTES(a, c * d, IN)) X(fwrite, BYTES(a, b * c, OUT)) \
    X(fread_unlocked, BYTES(a, b * c, IN)) X(fwrite_unlocked, BYTES(a, b * c, OUT))                \
    X(getrandom, BYTES(a, b, IN))

/* It ends with a jump, and so adds no frame. */
#define HOOK(name, prepare)                                                                        \
    static void *next_##name;                                                                      \
    HSASAN_EXPORT word hook_##name(word, word, word, word, word, word, word) __asm__(#name);       \
    word hook_##name(word a, word b, word c, word d, word e, word f, word g)                       \
    {                                                                                              \
        if (hsasan_guarding())                                                                     \
            prepare;                                                                               \
        return ((function)hsasan_next(&next_##name, #name))(a, b, c, d, e, f, g);                  \
    }

FUNCTIONS(HOOK)

static void *next_syscall;

/* Our hooks of mmap and the like call it before any constructor has run, when the dynamic linker cannot be asked. */
static word early_syscall(word number, word a, word b, word c, word d, word e, word f)
{
    enum { MOST_ERRNO = 4095 };
    register word r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
    if (number < (word)-MOST_ERRNO)
        return number;
    errno = -number;
    return -1;
}

HSASAN_EXPORT word hook_syscall(word, word, word, word, word, word, word) __asm__("syscall");
word hook_syscall(word number, word a, word b, word c, word d, word e, word f)
{
    if (hsasan_guarding())
        pass_words(a, b, c, d, CALLER);
    return (next_syscall ? (function)next_syscall : early_syscall)(number, a, b, c, d, e, f);
}

/* These may first be called in a signal handler, or with the dynamic linker's lock held by another thread. */
__attribute__((constructor)) static void find_early(void)
{
    hsasan_next(&next_read, "read");
    hsasan_next(&next_write, "write");
    hsasan_next(&next_syscall, "syscall");
}
