/* Keeps the two descriptors of Go's poller open. Its timers need them, and it cannot survive their
 * loss, yet a program may close every descriptor that it does not know. */
#include "hsasan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CANDIDATES = 8, KEPT = 2 };

static int candidates[CANDIDATES];
static unsigned kept[KEPT], kept_count; /* ascending */

/* Go does not say which descriptors it takes, but they are among the lowest that are free. */
void hsasan_note_free_descriptors(void)
{
    for (int fd = 0, found = 0; found < CANDIDATES; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            candidates[found++] = fd;
}

static bool is_kind(int fd, const char *kind)
{
    char path[48], target[32] = "";
    snprintf(path, sizeof path, "/proc/thread-self/fd/%d", fd);
    return readlink(path, target, sizeof target - 1) > 0 && !strcmp(target, kind);
}

void hsasan_keep_poller_descriptors(void)
{
    static const char kinds[KEPT][24] = {"anon_inode:[eventpoll]", "anon_inode:[eventfd]"};
    for (int i = 0; i < CANDIDATES && kept_count < KEPT; i++)
        if (is_kind(candidates[i], kinds[kept_count]))
            kept[kept_count++] = candidates[i];
}

static unsigned count_kept(void) { return hsasan_running() ? kept_count : 0; }

/* To the program they are not open. */
HSASAN_EXPORT int close(int fd)
{
    for (unsigned i = 0; i < count_kept(); i++)
        if ((unsigned)fd == kept[i])
            return errno = EBADF, -1;
    if (fd == STDERR_FILENO)
        hsasan_forget_stderr(); /* a new file could get the inode of one that was deleted */
    return HSASAN_NEXT(close)(fd);
}

/* Not forwarded, since glibc has it only from 2.34. */
HSASAN_EXPORT int close_range(unsigned first, unsigned last, int flags)
{
    for (unsigned i = 0; i < count_kept(); i++) {
        if (kept[i] < first || kept[i] > last)
            continue;
        if (kept[i] > first && syscall(SYS_close_range, first, kept[i] - 1, flags) != 0)
            return -1;
        if (kept[i] == last)
            return 0;
        first = kept[i] + 1;
    }
    return syscall(SYS_close_range, first, last, flags);
}

HSASAN_EXPORT void closefrom(int first)
{
    unsigned count = count_kept();
    for (; count > 0 && first <= (int)kept[count - 1]; first++)
        close(first);
    HSASAN_NEXT(closefrom)(first);
}
