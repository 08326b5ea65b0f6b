/* Gives our entry points to a program that asks a library for its functions, as Python's ctypes does. */
#include "hsasan.h"

#include <dlfcn.h>

typedef void *(*lookup)(void *handle, const char *name);

/* The search for RTLD_NEXT and RTLD_DEFAULT depends on the return address, so the stub ends with a jump. */
__asm__(".pushsection .text\n"
        ".globl dlsym\n.type dlsym, @function\ndlsym:\n.cfi_startproc\n"
        " push %rdi\n .cfi_adjust_cfa_offset 8\n push %rsi\n .cfi_adjust_cfa_offset 8\n push %rsi\n .cfi_adjust_cfa_offset 8\n"
        " mov 24(%rsp), %rdx\n call hsasan_choose_lookup\n"
        " pop %rsi\n .cfi_adjust_cfa_offset -8\n pop %rsi\n .cfi_adjust_cfa_offset -8\n pop %rdi\n .cfi_adjust_cfa_offset -8\n"
        " jmp *%rax\n"
        ".cfi_endproc\n.size dlsym, . - dlsym\n.popsection\n");

/* A sanitizer's runtime calls dlsym before any constructor has run. */
static lookup next_dlsym(void)
{
    static lookup next;
    lookup found = __atomic_load_n(&next, __ATOMIC_RELAXED);
    if (!found)
        __atomic_store_n(&next, found = (lookup)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"), __ATOMIC_RELAXED);
    return found;
}

/* An export of ours stands in only for the very function that it forwards to. That leaves a second copy
 * of a library alone, and so too a tool that is preloaded behind us and asks for what it must call. */
static void *find_hooked(void *handle, const char *name)
{
    void *found = next_dlsym()(handle, name), *ours = found ? hsasan_own_export(name) : NULL;
    return ours && hsasan_peek_real(name, NULL) == found ? ours : found;
}

static bool starts(const char *name, const char *prefix) { return hsasan_after_prefix(name, prefix); }

static bool is(const char *name, const char *wanted) { return starts(name, wanted) && starts(wanted, name); }

__attribute__((used)) lookup hsasan_choose_lookup(void *handle, const char *name, const void *caller)
{
    if (handle == RTLD_NEXT || handle == RTLD_DEFAULT || !name || hsasan_is_own(caller))
        return next_dlsym();
    if (starts(name, "hip") || starts(name, "__hip") || starts(name, "_Z24hip"))
        return find_hooked;
    if (is(name, "amd_comgr_do_action"))
        return hsasan_find_compiler;
    if (starts(name, "kokkosp_"))
        return hsasan_find_kokkos_callback;
    if (is(name, "clGetExtensionFunctionAddress") || is(name, "clIcdGetPlatformIDsKHR"))
        return hsasan_find_opencl_entry;
    return next_dlsym();
}
