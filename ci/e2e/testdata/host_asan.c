/* HSA calls from a program that is built with -fsanitize=address. */
#include "hsa_cases.h"

#include <sanitizer/asan_interface.h>

enum { SIZE = 64 };
static char global[SIZE];

#ifdef OWN_OPTIONS
const char *__asan_default_options(void) { return "exitcode=7"; }
#endif
#ifdef OWN_ON_ERROR
void __asan_on_error(void) { dprintf(1, "own on_error\n"); }
#endif

static void own_callback(const char *report) { dprintf(1, "own callback\n"); }
CASE(callback) { __asan_set_error_report_callback(own_callback); }
CASE(start) { start_hsa(); }

#define STORE(byte) (*(volatile char *)(byte) = 1)

CASE(past_pool)
{
    char *p = on_host(SIZE);   // @past_pool_allocated
    STORE(p + SIZE - 1 + bug); // @past_pool
}

CASE(past_odd_size)
{
    char *p = on_device(61); // @past_odd_size_allocated
    STORE(p + 60 + bug);     // @past_odd_size
}

CASE(memset_past_pool)
{
    char *p = on_host(SIZE);  // @memset_past_pool_allocated
    memset(p, 0, SIZE + bug); // @memset_past_pool
}

CASE(after_free)
{
    char *p = on_host(SIZE); // @after_free_allocated
    if (bug)
        OK(hsa_amd_memory_pool_free(p)); // @after_free_freed
    STORE(p);                            // @after_free
}

static char *attach(void)
{
    hsa_amd_ipc_memory_t handle;
    void *attached;
    OK(hsa_amd_ipc_memory_create(on_device(SIZE), SIZE, &handle));
    OK(hsa_amd_ipc_memory_attach(&handle, SIZE, 0, NULL, &attached)); // @past_ipc_allocated @after_detach_allocated
    return attached;
}

CASE(past_ipc)
{
    char *p = attach();
    STORE(p + SIZE - 1 + bug); // @past_ipc
    OK(hsa_amd_ipc_memory_detach(p));
}

CASE(after_detach)
{
    char *p = attach();
    if (bug)
        OK(hsa_amd_ipc_memory_detach(p)); // @after_detach_freed
    STORE(p);                             // @after_detach
}

#if HSA_AMD_INTERFACE_VERSION_MINOR >= 6
/* The first of two reserved pages, mapped for the CPU. */
static char *mapped_page(void)
{
    void *p;
    hsa_amd_vmem_alloc_handle_t handle;
    OK(hsa_amd_vmem_address_reserve_align(&p, 8192, 0, 65536, 0)); // @after_unreserve_allocated
    OK(hsa_amd_vmem_handle_create(device_pool, 4096, MEMORY_TYPE_NONE, 0, &handle));
    OK(hsa_amd_vmem_map(p, 4096, 0, handle, 0)); // @past_mapping_allocated @after_unmap_allocated
    OK(hsa_amd_vmem_set_access(p, 4096, &(hsa_amd_memory_access_desc_t){HSA_ACCESS_PERMISSION_RW, cpu}, 1));
    return p;
}

CASE(past_mapping) { STORE(mapped_page() + 4095 + bug); } // @past_mapping

CASE(after_unmap)
{
    char *p = mapped_page();
    if (bug)
        OK(hsa_amd_vmem_unmap(p, 4096)); // @after_unmap_freed
    STORE(p);                            // @after_unmap
}

CASE(after_unreserve)
{
    char *p = mapped_page();
    if (bug) {
        OK(hsa_amd_vmem_unmap(p, 4096));
        OK(hsa_amd_vmem_address_free(p, 8192)); // @after_unreserve_freed
    }
    STORE(p); // @after_unreserve
}
#endif

CASE(copy_past_heap)
{
    char *host = malloc(SIZE);                               // @copy_past_heap_allocated
    TRY(hsa_memory_copy(host, on_device(4096), SIZE + bug)); // @copy_past_heap
    free(host);
}

CASE(copy_after_free)
{
    char *volatile host = malloc(SIZE); // @copy_after_free_allocated
    if (bug)
        free(host);                                    // @copy_after_free_freed
    TRY(hsa_memory_copy(on_device(SIZE), host, SIZE)); // @copy_after_free
    if (!bug)
        free(host);
}

CASE(copy_past_stack)
{
    char local[SIZE];
    TRY(hsa_memory_copy(local, on_device(4096), SIZE + bug)); // @copy_past_stack
}

CASE(copy_past_global) { TRY(hsa_memory_copy(global, on_device(4096), SIZE + bug)); } // @copy_past_global

CASE(free_pinned)
{
    void *host = malloc(SIZE), *alias;
    OK(hsa_amd_memory_lock(host, SIZE, NULL, 0, &alias)); // @free_pinned_allocated
    if (!bug)
        OK(hsa_amd_memory_unlock(host));
    free(host); // @free_pinned
}

/* The next three are the sanitizer's own to find. */
CASE(past_malloc)
{
    char *p = malloc(SIZE);
    STORE(p + SIZE - 1 + bug);
    free(p);
}

CASE(poisoned_pool)
{
    char *p = on_host(SIZE);
    ASAN_POISON_MEMORY_REGION(p, 8 * bug);
    STORE(p);
}

CASE(leak)
{
    for (int i = 0; i < 10; i++) {
        char *volatile p = malloc(SIZE);
        if (!bug)
            free(p);
    }
}

static hsa_status_t on_event(const hsa_amd_event_t *event, void *data) { return HSA_STATUS_ERROR; }

/* The runtime would hold this pointer, so it is no leak. */
CASE(handler_data) { OK(hsa_amd_register_system_event_handler(on_event, malloc(SIZE))); }

/* Buffers that are live, freed, or poisoned by the program all go with the runtime. */
CASE(no_stale_poison)
{
    enum { BUFFERS = 40 };
    char *buffers[BUFFERS];
    for (int i = 0; i < BUFFERS; i++) {
        buffers[i] = i % 2 ? on_host(5000) : on_device(5000);
        ASAN_POISON_MEMORY_REGION(buffers[i], i % 3 * 64);
    }
    for (int i = 0; i < BUFFERS - 6; i++)
        OK(hsa_amd_memory_pool_free(buffers[i]));
    OK(hsa_shut_down());
    for (int i = 0; i < BUFFERS; i++)
        CHECK(!__asan_region_is_poisoned(buffers[i], 8192));
    start_hsa();
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strstr(argv[1], "start"))
        start_hsa();
    return run_cases(argc, argv);
}
