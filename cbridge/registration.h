/* Checks of the calls that register GPU code. They run in constructors, so they stay in C:
 * Go starts only to report. */
#ifndef HSASAN_REGISTRATION_H
#define HSASAN_REGISTRATION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "zz_constants.h"

/* One mistake. Strings that do not apply are null or empty. */
struct hsasan_misuse {
    enum hsasan_problem problem;
    uintptr_t address;    /* the handle, wrapper or kernel */
    const char *function; /* that was called */
    const char *library;  /* that called it */
    char *symbol;         /* the kernel or variable; from malloc */
    char *owner;          /* the library that the handle or kernel was registered by; from malloc */
};

/* registration_image.c */

bool hsasan_is_readable(const void *address);
/* False for what would make HIP crash on a wrapper, now or when it loads the code. */
bool hsasan_wrapper_is_safe(const void *wrapper);
/* Null for a wrapper of a kind that we do not know. */
const void *hsasan_bundle_of(const void *wrapper);

/* registration_table.c */

/* The calls that take a handle. */
enum hsasan_handle_call {
    HSASAN_FUNCTION,
    HSASAN_VAR,
    HSASAN_MANAGED_VAR,
    HSASAN_SURFACE,
    HSASAN_TEXTURE,
    HSASAN_END,
    HSASAN_UNREGISTER,
    HSASAN_HANDLE_CALLS
};

/* What is known of a live handle. */
struct hsasan_origin {
    bool cuda;
    bool no_code;                    /* HIP could not load it, and takes a null handle in place of ours */
    bool may_dangle;                 /* the runtime has pointers into a library that can be unloaded */
    uintptr_t start, end;            /* of the library that registered it */
    void *real[HSASAN_HANDLE_CALLS]; /* of the runtime that issued it; null where there is nothing to call */
};

void hsasan_add_module(void *handle, const void *wrapper, const char *library, const struct hsasan_origin *origin);
/* Fills origin for a live handle, and otherwise says what is wrong with it. */
enum hsasan_problem hsasan_find_module(void *handle, struct hsasan_origin *origin);
/* The path of the library that registered a live or stale handle, from malloc, or null. */
char *hsasan_module_owner(void *handle);
void hsasan_add_kernel(void *handle, const void *stub, const char *name);
void hsasan_remove_module(void *handle);
/* True if a library is gone and its runtime still has its code. It then sets misuse, and forgets that library. */
bool hsasan_take_dangling(struct hsasan_misuse *misuse);

/* A kernel that is registered. */
struct hsasan_kernel {
    const char *name;
    const void *wrapper;
    bool has_code, no_code; /* neither, until HIP has been asked */
};
bool hsasan_find_kernel(const void *stub, struct hsasan_kernel *found);
void hsasan_note_code(const void *stub);
/* True if the kernel was registered and no longer is. Only then does it set misuse. */
bool hsasan_kernel_is_gone(const void *stub, struct hsasan_misuse *misuse);

#endif
