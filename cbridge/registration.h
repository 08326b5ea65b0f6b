/* Checks of the calls that register GPU code. They run in constructors, so they stay in C:
 * Go starts only to report. */
#ifndef HSASAN_REGISTRATION_H
#define HSASAN_REGISTRATION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The same values as interposer.RegistrationProblem. */
enum hsasan_problem {
    HSASAN_NO_PROBLEM,
    HSASAN_NULL_HANDLE,
    HSASAN_UNKNOWN_HANDLE,
    HSASAN_FOREIGN_HANDLE,
    HSASAN_STALE_HANDLE,
    HSASAN_BAD_WRAPPER,
    HSASAN_BAD_BUNDLE,
    HSASAN_UNLOADED_KERNEL,
    HSASAN_UNREGISTERED_KERNEL,
    HSASAN_UNTRACKED, /* a handle that cannot be judged; never reported */
};

/* One mistake. Strings that do not apply are null or empty. */
struct hsasan_misuse {
    enum hsasan_problem problem;
    uintptr_t address;    /* the handle, wrapper, bundle or kernel */
    const char *function; /* that was called */
    const char *library;  /* that called it */
    char *symbol;         /* the kernel or variable; from malloc */
    char *owner;          /* the library that the handle or kernel was registered by; from malloc */
    char flaw[96];        /* of a wrapper or bundle */
};

/* registration_image.c */

bool hsasan_is_readable(const void *address);
/* Looks for what would make HIP crash on a wrapper, now or when it loads the code. */
void hsasan_inspect_wrapper(const void *wrapper, struct hsasan_misuse *misuse);
/* Says why HIP may have refused a readable wrapper, if that shows. */
void hsasan_explain_refusal(const void *wrapper, struct hsasan_misuse *misuse);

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
/* True if the kernel was registered and no longer is. Only then does it set misuse. */
bool hsasan_kernel_is_gone(const void *stub, struct hsasan_misuse *misuse);

#endif
