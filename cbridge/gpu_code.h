/* Tells internal/nocode of the calls that load and launch GPU code on the mock. */
#ifndef HSASAN_GPU_CODE_H
#define HSASAN_GPU_CODE_H

#include "hsasan.h"

/* Who called which of our functions. */
struct hsasan_site {
    const char *function;
    const void *entry, *caller;
};

/* nocode.Event explains the fields. */
struct hsasan_code_event {
    enum hsasan_code_use use;
    uint32_t status;
    uintptr_t handle;
    const char *kernel, *path;
    const void *image;
    struct hsasan_site site;
};

/* gpu_code.c */

/* What HIP is loading on this thread, in case it aborts. */
extern HSASAN_THREAD_LOCAL const struct hsasan_code_event *hsasan_loading;

/* Sees a call to a hook before the gate does. True if it has made the call, and set the result. */
bool hsasan_watch_code(uint32_t hook, struct hsasan_site site, uintptr_t real, const uintptr_t *registers,
                       const uintptr_t *stack_words, uintptr_t *result);
/* Has every kernel looked at again, since some are gone. */
void hsasan_forget_kernels(void);
/* For an OpenMP target region whose code is in the file that holds an address. */
void hsasan_check_offload(const void *region, struct hsasan_site site);
/* At exit: whether no kernel ran for want of code, which has then been said. */
bool hsasan_nothing_ran(void);

/* registration.c */

/* Reports the libraries that are gone, though their GPU code is still registered. */
void hsasan_check_unloaded(struct hsasan_site site);
/* Reports a kernel that is no longer registered, and returns whether it is such a one. */
bool hsasan_check_launch(const void *host_stub, struct hsasan_site site);

#endif
