/* Allocating, freeing and asking about HSA memory. */
#include "hsa_cases.h"

#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

static hsa_region_t device_region(void) { return (hsa_region_t){device_pool.handle}; }

CASE(double_free)
{
    char *p = on_device(64);         // @double_free_allocated
    OK(hsa_amd_memory_pool_free(p)); // @double_free_freed
    TRY(hsa_amd_memory_pool_free(bug ? p : NULL)); // @double_free
}

CASE(double_free_huge)
{
    void *p;
    OK(hsa_memory_allocate(device_region(), 1024 * MiB, &p));
    OK(hsa_memory_free(p));
    OK(hsa_memory_free(on_device(64)));
    TRY(hsa_memory_free(bug ? p : NULL)); // @double_free_huge
}

CASE(interior_free)
{
    char *p = on_host(100); // @interior_free_allocated
    memset(p, 0xff, 100);
    TRY(hsa_amd_memory_pool_free(p + 8 * bug)); // @interior_free
}

CASE(malloc_free)
{
    char *p = bug ? malloc(100) : on_host(100);
    TRY(hsa_amd_memory_pool_free(p)); // @malloc_free
}

CASE(other_free)
{
    char *p = on_device(64); // @other_free_allocated
    OK((bug ? hsa_memory_free : hsa_amd_memory_pool_free)(p)); // @other_free
}

CASE(cpu_after_free)
{
    volatile char *p = on_host(64); // @cpu_after_free_allocated
    if (bug)
        OK(hsa_amd_memory_pool_free((void *)p)); // @cpu_after_free_freed
    p[3] = 1; // @cpu_after_free
}

CASE(cpu_past_host)
{
    char *p = on_host(100); // @cpu_past_host_allocated
    p[99 + bug] = 0;
    OK(hsa_amd_memory_pool_free(p)); // @cpu_past_host
}

CASE(leak)
{
    char *p = on_device(100); // @leak
    char *q = on_host(28);
    if (!bug)
        OK(hsa_amd_memory_pool_free(p) | hsa_amd_memory_pool_free(q));
}

CASE(shut_down) { OK(hsa_shut_down()); }
CASE(start) { start_hsa(); }

/* The runtime is counted, and is unloaded only by the last shut-down. */
CASE(nested_init)
{
    char *p = on_device(64);
    OK(hsa_init());
    OK(hsa_shut_down());
    CHECK(info_of(p).sizeInBytes == 64);
    OK(hsa_amd_memory_pool_free(p));
}

/* The quarantine lets go of its addresses. Any other mapping may then take them, hence the rounds. */
CASE(after_shut_down)
{
    int released = 0;
    for (int round = 0; round < 8 && !released; round++) {
        void *p = on_device(64), *q;
        OK(hsa_amd_memory_pool_free(p));
        OK(hsa_shut_down());
        released = msync(p, 4096, MS_ASYNC) != 0;
        CHECK(hsa_amd_memory_pool_free(p) == HSA_STATUS_ERROR_NOT_INITIALIZED);
        CHECK(hsa_amd_memory_pool_allocate(device_pool, 64, 0, &q) == HSA_STATUS_ERROR_NOT_INITIALIZED);
        start_hsa();
    }
    CHECK(released);
}

#define SHOW(call) printf("%s = %#x\n", #call, call)

/* Prints what the runtime says to calls that it refuses, to compare with a run without checks. */
CASE(refusals)
{
    void *p = &p;
    char *device = on_device(100), *host = on_host(100), buffer[8];
    hsa_amd_ipc_memory_t handle;
    hsa_amd_pointer_info_t info = {0};
    SHOW(hsa_amd_memory_pool_allocate(device_pool, 0, 0, &p));
    CHECK(p == &p);
    SHOW(hsa_amd_memory_pool_allocate(device_pool, 64, 0, NULL));
    SHOW(hsa_amd_memory_pool_allocate(device_pool, 1ul << 44, 0, &p));
    SHOW(hsa_amd_memory_pool_allocate(device_pool, SIZE_MAX, 0, &p));
    SHOW(hsa_amd_memory_pool_allocate(device_pool, SIZE_MAX - 100, 0, &p));
    SHOW(hsa_amd_memory_pool_allocate((hsa_amd_memory_pool_t){0}, 64, 0, &p));
    SHOW(hsa_memory_allocate(device_region(), 0, &p));
    SHOW(hsa_amd_memory_pool_free(NULL));
    SHOW(hsa_memory_free(NULL));
    SHOW(hsa_amd_agents_allow_access(1, &gpu, NULL, host + 8));
    SHOW(hsa_amd_agents_allow_access(0, NULL, NULL, host));
    SHOW(hsa_amd_pointer_info(NULL, &info, NULL, NULL, NULL));
    SHOW(hsa_amd_pointer_info(device, &info, NULL, NULL, NULL));
    SHOW(hsa_amd_pointer_info(device, NULL, NULL, NULL, NULL));
    SHOW(hsa_memory_copy(NULL, device, 8));
    SHOW(hsa_memory_copy(buffer, NULL, 8));
    SHOW(hsa_memory_copy(device + 100, buffer, 0));
    SHOW(hsa_amd_memory_fill(NULL, 0, 1));
    SHOW(hsa_amd_memory_fill(device + 1, 0, 1));
    SHOW(hsa_amd_memory_fill(device, 0, 0));
    SHOW(hsa_amd_ipc_memory_create(device + 8, 92, &handle));
    SHOW(hsa_amd_ipc_memory_create(device, 8192, &handle));
    SHOW(hsa_amd_ipc_memory_create(device, 4096, NULL));
    SHOW(hsa_amd_ipc_memory_detach(NULL));
    SHOW(hsa_amd_memory_unlock(buffer));
}

static void check_info(char *p, size_t size, hsa_agent_t owner)
{
    for (size_t offset = 0; offset < size; offset += size - 1) {
        hsa_amd_pointer_info_t info = info_of(p + offset);
        CHECK(info.type == HSA_EXT_POINTER_TYPE_HSA && info.agentBaseAddress == p && info.sizeInBytes == size);
        CHECK(info.agentOwner.handle == owner.handle && (!info.hostBaseAddress || info.hostBaseAddress == p));
    }
    CHECK(info_of(p + size).type == HSA_EXT_POINTER_TYPE_UNKNOWN);
}

CASE(pointer_info)
{
    char *p = on_device(64), *heap = malloc(100);
    void *alias;
    check_info(p, 64, gpu);
    check_info(on_host(5000), 5000, cpu);
    check_info(on_device(4 * MiB), 4 * MiB, gpu);

    for (uint32_t size = 8; size <= sizeof(hsa_amd_pointer_info_t); size += 4) {
        union { hsa_amd_pointer_info_t info; unsigned char raw[96]; } u;
        memset(&u, 0xee, sizeof u);
        u.info.size = size;
        OK(hsa_amd_pointer_info(p, &u.info, NULL, NULL, NULL));
        for (size_t i = size; i < sizeof u; i++)
            CHECK(u.raw[i] == 0xee);
    }

    OK(hsa_amd_memory_pool_free(p));
    hsa_amd_pointer_info_t info = info_of(p);
    CHECK(info.type == HSA_EXT_POINTER_TYPE_UNKNOWN && !info.sizeInBytes && !info.agentBaseAddress && !info.hostBaseAddress);

    OK(hsa_amd_memory_lock(heap, 100, &gpu, 1, &alias));
    CHECK(info_of(heap).hostBaseAddress == heap && info_of(heap).agentBaseAddress == alias);
    OK(hsa_amd_memory_unlock(heap));
    free(heap);
}

CASE(alignment)
{
    CHECK((uintptr_t)on_device(100) % 4096 == 0 && (uintptr_t)on_host(100) % 4096 == 0);
    CHECK((uintptr_t)on_device(2 * MiB) % (2 * MiB) == 0);
}

static void *released;
static void note_release(void *pointer, void *count)
{
    released = pointer;
    ++*(int *)count;
}

static void check_callbacks(char *p)
{
    int count = 0;
    OK(hsa_amd_pointer_info_set_userdata(p, &count));
    CHECK(info_of(p + 1).userData == &count);
    OK(hsa_amd_register_deallocation_callback(p + 5, note_release, &count));
    OK(hsa_amd_register_deallocation_callback(p + 6, note_release, &count));
    OK(hsa_amd_deregister_deallocation_callback(p + 6, note_release));
    CHECK(hsa_amd_deregister_deallocation_callback(p + 6, note_release) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
    OK(hsa_amd_memory_pool_free(p));
    CHECK(count == 1 && released == p + 5);
}

CASE(callbacks) { check_callbacks(on_device(100)); }

static unsigned shadow_of(const char *p) { return *(unsigned char *)(((uintptr_t)p >> 3) + 0x7fff8000); }

CASE(shadow)
{
    char *p = on_device(100);
    CHECK(shadow_of(p) == 0 && shadow_of(p + 88) == 0 && shadow_of(p + 96) == 4 && shadow_of(p + 104) == 0xfa);
    CHECK(shadow_of(p - 8) == 0 && shadow_of(p + 4096) == 0); /* the guard pages are not ours */
    OK(hsa_amd_memory_pool_free(p));
    CHECK(shadow_of(p) == 0xfd && shadow_of(p + 96) == 0xfd && shadow_of(p + 104) == 0xfa);
    OK(hsa_shut_down());
    CHECK(shadow_of(p) == 0 && shadow_of(p + 96) == 0 && shadow_of(p + 104) == 0);
    start_hsa();
}

static int held_among(char **pointers, int count)
{
    int held = 0;
    for (int i = 0; i < count; i++)
        held += shadow_of(pointers[i]) == 0xfd && msync(pointers[i], 4096, MS_ASYNC) == 0;
    return held;
}

/* Prints how many of some freed buffers the quarantine still holds. */
CASE(quarantine)
{
    int count = atoi(case_arguments[0]);
    char **pointers = calloc(count, sizeof *pointers);
    for (int i = 0; i < count; i++)
        pointers[i] = on_device(64);
    for (int i = 0; i < count; i++)
        OK(hsa_amd_memory_pool_free(pointers[i]));
    printf("held %d\n", held_among(pointers, count));
    free(pointers);
}

/* With 256 MiB of device memory. */
CASE(exhaust)
{
    void *p;
    for (int i = 0; i < 20; i++)
        OK(hsa_amd_memory_pool_free(on_device(200 * MiB)));
    size_t most = 256 * MiB;
    while (hsa_amd_memory_pool_allocate(device_pool, most, 0, &p))
        most -= 4096;
    printf("largest %zu\n", most);
    CHECK(hsa_amd_memory_pool_allocate(device_pool, MiB, 0, &p) == HSA_STATUS_ERROR_OUT_OF_RESOURCES);
}

CASE(many)
{
    enum { COUNT = 100000 };
    static char *pointers[COUNT];
    for (int i = 0; i < COUNT; i++)
        pointers[i] = i % 8 ? on_device(100) : on_host(100);
    for (int i = COUNT - 100; i < COUNT; i++)
        OK(hsa_memory_copy(pointers[i] + 96, &i, sizeof i));
    for (int i = COUNT - 100, found; i < COUNT; i++) {
        OK(hsa_memory_copy(&found, pointers[i] + 96, sizeof found));
        CHECK(found == i);
    }
    char *last = pointers[COUNT - 1], *shared, data[101] = "shared";
    check_info(last, 100, gpu);
    check_callbacks(on_device(100));
    hsa_amd_ipc_memory_t handle;
    OK(hsa_memory_copy(last, data, 100 + bug)); // @many
    OK(hsa_amd_ipc_memory_create(last, 100, &handle));
    OK(hsa_amd_ipc_memory_attach(&handle, 100, 1, &gpu, (void **)&shared));
    OK(hsa_memory_copy(data + 50, shared, 7));
    CHECK(!strcmp(data + 50, "shared"));
    OK(hsa_amd_ipc_memory_detach(shared));
    for (int i = 0; i < COUNT; i++)
        OK(hsa_amd_memory_pool_free(pointers[i]));
}

int main(int argc, char **argv)
{
    start_hsa();
    return run_cases(argc, argv);
}
