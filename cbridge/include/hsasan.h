/* Tells hsasan how a caching allocator divides a GPU buffer, so that it checks each part.
 * Without hsasan these calls do nothing, and the program needs no library of it.
 * With glibc before 2.34, link with -ldl. */
#ifndef HSASAN_H
#define HSASAN_H

#include <dlfcn.h>
#include <stddef.h>

#define HSASAN_CALL_(name, pointer, size)                                                          \
    do {                                                                                           \
        static void *found_;                                                                       \
        static int looked_;                                                                        \
        void (*function_)(const void *, size_t);                                                   \
        void *symbol_;                                                                             \
        if (!__atomic_load_n(&looked_, __ATOMIC_ACQUIRE)) {                                        \
            __atomic_store_n(&found_, dlsym(NULL, name), __ATOMIC_RELAXED);                        \
            __atomic_store_n(&looked_, 1, __ATOMIC_RELEASE);                                       \
        }                                                                                          \
        symbol_ = __atomic_load_n(&found_, __ATOMIC_RELAXED);                                      \
        __builtin_memcpy(&function_, &symbol_, sizeof function_);                                  \
        if (function_)                                                                             \
            function_(pointer, size);                                                              \
    } while (0)

/* This range of a live GPU buffer is a pool: none of it may be used until it is handed out. */
static inline void hsasan_pool_create(const void *base, size_t size) { HSASAN_CALL_("__hsasan_pool_create", base, size); }

/* The pool is ordinary memory again. Freeing the buffer does the same. */
static inline void hsasan_pool_destroy(const void *base) { HSASAN_CALL_("__hsasan_pool_destroy", base, 0); }

/* The pool has handed out these bytes. Leave a gap after them, or an overflow lands in the next part. */
static inline void hsasan_pool_alloc(const void *pointer, size_t size) { HSASAN_CALL_("__hsasan_pool_alloc", pointer, size); }

/* The pool has taken them back. Kernels that were launched before this call may still use them. */
static inline void hsasan_pool_free(const void *pointer) { HSASAN_CALL_("__hsasan_pool_free", pointer, 0); }

#undef HSASAN_CALL_

#endif
