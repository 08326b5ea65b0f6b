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
