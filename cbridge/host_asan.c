/* Lives with an AddressSanitizer runtime that the program was built with. */
#include "call.h"
#include "zz_hooks.h"

#include <dlfcn.h>

static void *functions[HSASAN_ASAN_FUNCTIONS];

/* The shared runtime otherwise refuses to come second in the library list. */
HSASAN_EXPORT const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

uintptr_t hsasan_host_asan(enum hsasan_asan_function function) { return (uintptr_t)functions[function]; }

static uintptr_t ask(enum hsasan_asan_function function) { return ((uintptr_t(*)(void))functions[function])(); }

/* ASan has reported an access that it can say no more about if the memory is a GPU runtime's. */
static void after_report(const char *text)
{
    uintptr_t ignored, args[4] = {
        ask(HSASAN_ASAN_REPORT_ADDRESS), (uint32_t)ask(HSASAN_ASAN_REPORT_IS_WRITE), ask(HSASAN_ASAN_REPORT_SIZE),
    };
    (void)text;
    hsasan_raise(HOOK_host_asan_report, ask(HSASAN_ASAN_REPORT_PC), args, &ignored);
}

void hsasan_find_host_asan(void)
{
    static const char *const names[HSASAN_ASAN_FUNCTIONS] = {
        [HSASAN_ASAN_LOCATE_ADDRESS] = "__asan_locate_address",
        [HSASAN_ASAN_ALLOC_STACK] = "__asan_get_alloc_stack",
        [HSASAN_ASAN_FREE_STACK] = "__asan_get_free_stack",
        [HSASAN_ASAN_REPORT_ADDRESS] = "__asan_get_report_address",
        [HSASAN_ASAN_REPORT_PC] = "__asan_get_report_pc",
        [HSASAN_ASAN_REPORT_IS_WRITE] = "__asan_get_report_access_type",
        [HSASAN_ASAN_REPORT_SIZE] = "__asan_get_report_access_size",
        [HSASAN_ASAN_SET_CALLBACK] = "__asan_set_error_report_callback",
        [HSASAN_ASAN_OWNS] = "__sanitizer_get_ownership",
    };
    for (int i = 0; i < HSASAN_ASAN_FUNCTIONS; i++)
        if (!(functions[i] = dlsym(RTLD_DEFAULT, names[i]))) {
            dlerror();
            return;
        }
    ((void (*)(void (*)(const char *)))functions[HSASAN_ASAN_SET_CALLBACK])(after_report);
}
