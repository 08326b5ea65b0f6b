/* Lives with an AddressSanitizer runtime that the program was built with. */
#include "call.h"
#include "zz_hooks.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

static void *functions[HSASAN_ASAN_FUNCTIONS];
static void *libc_pthread_create;

/* The shared runtime otherwise refuses to come second in the library list. And GCC 12's misreads
 * a thread-local block of a library that HIP loads, if it starts 16 bytes into a page, and crashes. */
HSASAN_EXPORT const char *__asan_default_options(void) { return "verify_asan_link_order=0:intercept_tls_get_addr=0"; }

uintptr_t hsasan_host_asan(enum hsasan_asan_function function) { return (uintptr_t)functions[function]; }

static uintptr_t ask(enum hsasan_asan_function function) { return ((uintptr_t(*)(void))functions[function])(); }

void *hsasan_unwatched_pthread_create(void) { return libc_pthread_create; }

void hsasan_ignore_leaks(bool ignore)
{
    if (functions[HSASAN_ASAN_ENABLE_LEAK_CHECK])
        ask(ignore ? HSASAN_ASAN_DISABLE_LEAK_CHECK : HSASAN_ASAN_ENABLE_LEAK_CHECK);
}

/* ASan can say nothing of the memory behind a bad access if it is a GPU runtime's. */
static void explain(const void *caller, bool printed)
{
    uintptr_t flags = ((int)ask(HSASAN_ASAN_REPORT_IS_WRITE) ? HSASAN_ACCESS_IS_WRITE : 0) | (printed ? HSASAN_ALREADY_PRINTED : 0);
    uintptr_t ignored, args[4] = {ask(HSASAN_ASAN_REPORT_ADDRESS), ask(HSASAN_ASAN_REPORT_SIZE), flags, ask(HSASAN_ASAN_REPORT_PC)};
    if (args[3]) /* only accesses have a pc */
        hsasan_raise(HOOK_host_asan_report, (uintptr_t)caller, args, &ignored);
}

static void before_report(void) { explain(__builtin_return_address(0), false); }
static void after_report(const char *text) { explain(__builtin_return_address(0), true); }

/* Whether a function is only a return, padded to 16 bytes with no-operations. */
static bool is_empty(const unsigned char *code)
{
    static const unsigned char endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa}, ret = 0xc3;
    static const unsigned char padding[] = {0x00, 0x0f, 0x1f, 0x2e, 0x40, 0x44, 0x66, 0x80, 0x84, 0x90, 0xcc};
    const unsigned char *end = code + 16;
    if ((uintptr_t)code % 16)
        return false;
    if (memcmp(code, endbr64, sizeof endbr64) == 0)
        code += sizeof endbr64;
    if (*code++ != ret)
        return false;
    while (code < end && memchr(padding, *code, sizeof padding))
        code++;
    return code == end;
}

/* ASan calls __asan_on_error before it prints. A static runtime calls its own empty
 * default whatever is preloaded, so that is overwritten with a jump. */
static bool replace_empty(unsigned char *function, void (*by)(void))
{
    const uintptr_t page_size = 4096;
    void *page = (void *)((uintptr_t)function & -page_size);
    unsigned char jump[14] = {0xff, 0x25}; /* jmp *0(%rip) */
    memcpy(jump + 6, &by, sizeof by);
    if (!is_empty(function) || mprotect(page, page_size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    memcpy(function, jump, sizeof jump);
    mprotect(page, page_size, PROT_READ | PROT_EXEC);
    return true;
}

/* The runtimes never free some of their objects, and keep the only pointers
 * to others in GPU memory. Neither is a leak that the program could mend. */
static void on_malloc(const void *block, size_t size)
{
    const size_t quickly_found = 64 << 10;
    size_t (*stack_of)(const void *, uintptr_t *, size_t, int *) = functions[HSASAN_ASAN_ALLOC_STACK];
    uintptr_t pcs[2];
    int thread;
    if (size <= quickly_found && stack_of(block, pcs, 2, &thread) == 2 && hsasan_library_at((void *)pcs[1]) != LIBRARY_NONE)
        ((void (*)(const void *))functions[HSASAN_ASAN_IGNORE_OBJECT])(block);
}

/* ASan's delete, and a static runtime's free, never reach our free. */
static void on_free(const void *block)
{
    int (*owns)(const void *) = functions[HSASAN_ASAN_OWNS];
    size_t (*size_of)(const void *) = functions[HSASAN_ASAN_SIZE];
    if (hsasan_anything_pinned() && owns(block))
        hsasan_releasing(block, size_of(block), HSASAN_RELEASE_FREE, __builtin_return_address(0));
}

static void install_hooks(void)
{
    if (!replace_empty(functions[HSASAN_ASAN_ON_ERROR], before_report))
        ((void (*)(void (*)(const char *)))functions[HSASAN_ASAN_SET_CALLBACK])(after_report);
    ((int (*)(void *, void *))functions[HSASAN_ASAN_INSTALL_HOOKS])(on_malloc, on_free);
}

void hsasan_find_host_asan(void)
{
    static const char names[HSASAN_ASAN_FUNCTIONS][48] = {
        [HSASAN_ASAN_DISABLE_LEAK_CHECK] = "__lsan_disable",
        [HSASAN_ASAN_ENABLE_LEAK_CHECK] = "__lsan_enable",
        [HSASAN_ASAN_LOCATE_ADDRESS] = "__asan_locate_address",
        [HSASAN_ASAN_ALLOC_STACK] = "__asan_get_alloc_stack",
        [HSASAN_ASAN_FREE_STACK] = "__asan_get_free_stack",
        [HSASAN_ASAN_REPORT_ADDRESS] = "__asan_get_report_address",
        [HSASAN_ASAN_REPORT_PC] = "__asan_get_report_pc",
        [HSASAN_ASAN_REPORT_IS_WRITE] = "__asan_get_report_access_type",
        [HSASAN_ASAN_REPORT_SIZE] = "__asan_get_report_access_size",
        [HSASAN_ASAN_ON_ERROR] = "__asan_on_error",
        [HSASAN_ASAN_SET_CALLBACK] = "__asan_set_error_report_callback",
        [HSASAN_ASAN_INSTALL_HOOKS] = "__sanitizer_install_malloc_and_free_hooks",
        [HSASAN_ASAN_SIZE] = "__sanitizer_get_allocated_size",
        [HSASAN_ASAN_IGNORE_OBJECT] = "__lsan_ignore_object",
        [HSASAN_ASAN_OWNS] = "__sanitizer_get_ownership",
    };
    static bool hooked;
    for (int i = 0; i < HSASAN_ASAN_FUNCTIONS; i++)
        if (!(functions[i] = hsasan_sanitizer_symbol(names[i])))
            return;
    libc_pthread_create = dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), "pthread_create");
    dlerror();
    if (!__atomic_exchange_n(&hooked, true, __ATOMIC_SEQ_CST))
        install_hooks();
}
