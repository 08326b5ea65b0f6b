/* What the hooks that put the mock device in the kernel driver's place have in common. */
#ifndef HSASAN_MOCK_HOOKS_H
#define HSASAN_MOCK_HOOKS_H

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>

#include "hsasan.h"

/* The device nodes: a GPU's render node is its index. */
enum { MOCK_NO_NODE = -2, MOCK_KFD_NODE = -1, MOCK_MAX_GPUS = 8, MOCK_FIRST_RENDER_MINOR = 256 - MOCK_MAX_GPUS };

/* Returns a new descriptor for a node, or -1 with errno set. */
int mock_open_node(int node);

/* Returns the node that fd refers to. It never starts Go, and leaves errno alone. */
int mock_node_of(int fd);

/* Starts Go if need be, and says whether the mock is the device. */
bool mock_chosen(void);

/* Whether the process has ROCr, ROCm SMI or AMD SMI. */
bool mock_rocm_loaded(void);

/* The PCI domain of the mock's GPUs, as paths spell it. */
#define MOCK_PCI_DOMAIN "5a00"

/* Whether a path is in the mock's part of sysfs. Starts Go only for a program that is looking for AMD GPUs. */
bool mock_owns(const char *path);

/* What such a path names, as Device.Lookup gives it. */
struct mock_entry {
    unsigned type; /* S_IFREG, S_IFDIR, S_IFLNK, or zero if there is nothing */
    char text[2048];
};
struct mock_entry mock_lookup(const char *path, bool follow);

/* Returns a descriptor from which that text can be read, or -1 with errno set. A directory needs O_DIRECTORY. */
int mock_open_text(const char *path, int flags);

/* The modification time that marks a directory's descriptor. */
enum { MOCK_DIRECTORY_SECONDS = 0x68736164 };

/* Calls into Go. Where that cannot be done, as in a forked child, the result is `otherwise`. */
#define MOCK_CALL(call, otherwise)                                                                 \
    ({                                                                                             \
        __typeof__(call) result_ = (otherwise);                                                    \
        if (hsasan_enter()) {                                                                      \
            result_ = (call);                                                                      \
            hsasan_leave();                                                                        \
        }                                                                                          \
        result_;                                                                                   \
    })

/* Defines next_NAME(), which returns the definition that a hook hides: libc's, or a sanitizer's.
 * A constructor looks it up, as dlsym is unsafe in signal handlers, but hooks may run before that. */
#define MOCK_DEFINE_NEXT(name)                                                                     \
    static __typeof__(name) *found_##name;                                                         \
    static __typeof__(name) *next_##name(void)                                                     \
    {                                                                                              \
        __typeof__(name) *next = __atomic_load_n(&found_##name, __ATOMIC_RELAXED);                 \
        if (!next) {                                                                               \
            next = dlsym(RTLD_NEXT, #name);                                                        \
            __atomic_store_n(&found_##name, next, __ATOMIC_RELAXED);                               \
        }                                                                                          \
        return next;                                                                               \
    }                                                                                              \
    __attribute__((constructor)) static void find_##name(void) { next_##name(); }

#endif
