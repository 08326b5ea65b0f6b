/* Knows whether descriptor 2 is still standard error. Once a program has closed it, or was started
 * without it, the next file that it opens gets that number, and must not get our reports. */
#include "hsasan.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct hsasan_file hsasan_stderr;
static pid_t owner;

/* A sanitizer's interceptor of fstat may not be ready yet. */
static struct hsasan_file file_behind_2(void)
{
    struct stat status = {0};
    int saved = errno;
    syscall(SYS_fstat, STDERR_FILENO, &status);
    errno = saved;
    return (struct hsasan_file){status.st_dev, status.st_ino};
}

static void take_ownership(void) { owner = getpid(); }

__attribute__((constructor)) static void note_first_stderr(void)
{
    if (owner)
        return;
    take_ownership();
    pthread_atfork(NULL, NULL, take_ownership);
    hsasan_stderr = file_behind_2();
}

/* A vfork child shares our memory, but not our descriptors. */
static void remember(struct hsasan_file file)
{
    if (getpid() == owner)
        hsasan_stderr = file;
}

void hsasan_forget_stderr(void) { remember((struct hsasan_file){0}); }

bool hsasan_has_stderr(void)
{
    note_first_stderr(); /* a library's constructor may have brought us here before ours has run */
    struct hsasan_file now = file_behind_2();
    return (now.inode && now.inode == hsasan_stderr.inode && now.device == hsasan_stderr.device) || isatty(STDERR_FILENO);
}

/* These are how a program redirects it on purpose. */

static int duplicated(int fd)
{
    if (fd == STDERR_FILENO)
        remember(file_behind_2());
    return fd;
}

static void *next_dup2, *next_dup3;

/* dlsym is not safe between a fork and an exec, which is where most of these calls are made. */
__attribute__((constructor)) static void find_dups(void)
{
    hsasan_next(&next_dup2, "dup2");
    hsasan_next(&next_dup3, "dup3");
}

HSASAN_EXPORT int dup2(int from, int to) { return duplicated(((__typeof__(&dup2))hsasan_next(&next_dup2, "dup2"))(from, to)); }

HSASAN_EXPORT int dup3(int from, int to, int flags)
{
    return duplicated(((__typeof__(&dup3))hsasan_next(&next_dup3, "dup3"))(from, to, flags));
}

static FILE *reopened(FILE *stream)
{
    if (stream == stderr)
        duplicated(fileno(stream));
    return stream;
}

HSASAN_EXPORT FILE *freopen(const char *path, const char *mode, FILE *stream) { return reopened(HSASAN_NEXT(freopen)(path, mode, stream)); }
HSASAN_EXPORT FILE *freopen64(const char *path, const char *mode, FILE *stream) { return reopened(HSASAN_NEXT(freopen64)(path, mode, stream)); }
