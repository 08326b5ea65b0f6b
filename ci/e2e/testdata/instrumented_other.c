/* Starts HSA, where it can. */
#define _GNU_SOURCE
#include <hsa/hsa.h>
#include <stdio.h>

#ifdef NO_XNACK
#include <dlfcn.h>
#include <errno.h>

/* Stands for a driver that refuses to turn XNACK on. */
int ioctl(int descriptor, unsigned long request, int *argument)
{
    const unsigned set_xnack_mode = 0xc0044b21;
    if ((unsigned)request == set_xnack_mode && *argument > 0)
        return errno = EPERM, -1;
    return ((int (*)(int, unsigned long, ...))dlsym(RTLD_NEXT, "ioctl"))(descriptor, request, argument);
}
#endif

int main(void)
{
    hsa_init();
    puts("finished");
}
