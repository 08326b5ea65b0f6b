/* A library that uses libdrm, as a graphics driver does. */
#include <errno.h>

int drmCommandWriteRead(int fd, unsigned long command, void *data, unsigned long size);
int drmOpenRender(int minor);

/* These answers are libdrm's own; a hook that could not find it would give ENOSYS. */
int reaches_libdrm(void)
{
    long data = 0;
    return drmCommandWriteRead(-1, 1, &data, sizeof data) == -EBADF && drmOpenRender(191) == -ENOENT;
}
