/* Reserving addresses and mapping memory into them. Needs ROCm 6.2. */
#include "hsa_cases.h"

static char *reserve(size_t size)
{
    void *p;
    OK(hsa_amd_vmem_address_reserve(&p, size, 0, 0)); // @reserve
    return p;
}

static void map(char *at, size_t size)
{
    hsa_amd_vmem_alloc_handle_t handle;
    hsa_amd_memory_access_desc_t access[] = {{HSA_ACCESS_PERMISSION_RW, gpu}, {HSA_ACCESS_PERMISSION_RW, cpu}};
    OK(hsa_amd_vmem_handle_create(device_pool, size, MEMORY_TYPE_NONE, 0, &handle));
    OK(hsa_amd_vmem_map(at, size, 0, handle, 0)); // @map
    OK(hsa_amd_vmem_set_access(at, size, access, 2));
}

static void upload(char *to, size_t size)
{
    hsa_signal_t done = new_signal();
    OK(hsa_amd_memory_async_copy(to, gpu, on_host(size), cpu, size, 0, NULL, done)); // @past_mapping @after_unmap
    await(done);
}

#define SHOW(call) printf("%s = %#x\n", #call, call)

static void show_info(const char *p)
{
    hsa_amd_pointer_info_t info = info_of(p);
    printf("type %d, size %zu, bases %d %d\n", info.type, info.sizeInBytes, info.agentBaseAddress == p, !info.hostBaseAddress);
}

/* Prints the runtime's answers, to compare with a run without checks. */
CASE(answers)
{
    void *p, *fixed;
    hsa_amd_vmem_alloc_handle_t handle;
    for (size_t alignment = 4096; alignment <= 1024 * MiB; alignment *= 2) {
        OK(hsa_amd_vmem_address_reserve_align(&p, 4096, 0, alignment, 0));
        CHECK((uintptr_t)p % alignment == 0);
        show_info(p);
        OK(hsa_amd_vmem_address_free(p, 4096));
    }
    for (int i = 0; i < 3; i++) {
        OK(hsa_amd_vmem_address_reserve(&fixed, 2 * MiB, 0x600000000000, 0));
        CHECK(fixed == (void *)0x600000000000);
        OK(hsa_amd_vmem_address_free(fixed, 2 * MiB));
    }
    SHOW(hsa_amd_vmem_address_reserve_align(&p, 0, 0, 0, 0));
    SHOW(hsa_amd_vmem_address_reserve_align(&p, 100, 0, 0, 0));
    SHOW(hsa_amd_vmem_address_reserve_align(&p, 4096, 0, 3 * 4096, 0));
    SHOW(hsa_amd_vmem_address_free(NULL, 4096));

    char *range = reserve(16384);
    OK(hsa_amd_vmem_handle_create(device_pool, 8192, MEMORY_TYPE_NONE, 0, &handle));
    SHOW(hsa_amd_vmem_map(range + 12288, 8192, 0, handle, 0));
    map(range, 8192);
    show_info(range);
    SHOW(hsa_amd_vmem_address_free(range, 8192));
    SHOW(hsa_amd_vmem_address_free(range, 16384));
    SHOW(hsa_amd_vmem_unmap(range, 4096));
    upload(range, 8192);
    SHOW(hsa_amd_vmem_unmap(range, 8192));
    map(range, 8192);
    upload(range, 8192);
    SHOW(hsa_amd_vmem_unmap(range, 8192));
    SHOW(hsa_amd_vmem_address_free(range, 16384));
}

CASE(free_twice)
{
    char *range = reserve(4096);
    for (int i = 0; i <= bug; i++)
        OK(hsa_amd_vmem_address_free(range, 4096)); // @free_twice
}

CASE(free_interior)
{
    char *range = reserve(8192);
    OK(hsa_amd_vmem_address_free(range + 4096 * bug, 8192)); // @free_interior
}

CASE(pool_free)
{
    char *range = reserve(4096);
    OK(bug ? hsa_amd_memory_pool_free(range) : hsa_amd_vmem_address_free(range, 4096)); // @pool_free
}

/* Mappings that adjoin are one range. */
CASE(past_mapping)
{
    char *range = reserve(MiB);
    map(range, 8192);
    map(range + 8192, 8192);
    upload(range, 16384 + bug);
}

CASE(after_unmap)
{
    char *range = reserve(MiB);
    map(range, 8192);
    if (bug)
        OK(hsa_amd_vmem_unmap(range, 8192)); // @after_unmap_freed
    upload(range, 64);
}

CASE(cpu_after_unmap)
{
    volatile char *range = reserve(MiB);
    map((char *)range, 8192);
    if (bug)
        OK(hsa_amd_vmem_unmap((char *)range, 8192)); // @cpu_after_unmap_freed
    range[8] = 1; // @cpu_after_unmap
}

CASE(unmap_in_copy)
{
    char *range = reserve(MiB);
    hsa_signal_t gate = new_signal(), done = new_signal();
    map(range, 8192);
    OK(hsa_amd_memory_async_copy(range, gpu, on_host(64), cpu, 64, 1, &gate, done));
    if (!bug) {
        hsa_signal_store_screlease(gate, 0);
        await(done);
    }
    OK(hsa_amd_vmem_unmap(range, 8192)); // @unmap_in_copy
}

int main(int argc, char **argv)
{
    start_hsa();
    return run_cases(argc, argv);
}
