/* Sharing device memory, within a process and between two. */
#include "hsa_cases.h"

#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 5000, PAGES = 8192, ROCM_7 = HSA_AMD_INTERFACE_VERSION_MINOR > 7 };

static void fill(char *device, int seed)
{
    char data[SIZE];
    for (int i = 0; i < SIZE; i++)
        data[i] = (char)(i * seed);
    OK(hsa_memory_copy(device, data, SIZE));
}

static void expect(const char *device, int seed)
{
    char data[SIZE];
    OK(hsa_memory_copy(data, device, SIZE));
    for (int i = 0; i < SIZE; i++)
        CHECK(data[i] == (char)(i * seed));
}

static char *share(char *buffer)
{
    hsa_amd_ipc_memory_t handle;
    void *import;
    OK(hsa_amd_ipc_memory_create(buffer, SIZE, &handle));
    OK(hsa_amd_ipc_memory_attach(&handle, SIZE, 1, &gpu, &import)); // @attach
    return import;
}

CASE(round_trip)
{
    char *buffer = on_device(SIZE), *import = share(buffer);
    fill(buffer, 3);
    hsa_amd_pointer_info_t info = info_of(import + 9);
    CHECK(info.type == HSA_EXT_POINTER_TYPE_IPC || (ROCM_7 && info.type == HSA_EXT_POINTER_TYPE_GRAPHICS)); /* a dma-buf */
    CHECK(info.agentBaseAddress == import && info.sizeInBytes == SIZE);
#if HSA_AMD_INTERFACE_VERSION_MINOR >= 6 /* ROCm 5.2 refuses this */
    OK(hsa_amd_agents_allow_access(1, &gpu, NULL, import));
#endif
    OK(hsa_amd_memory_pool_free(buffer)); /* legal while a peer is attached, and must not touch the data */
    expect(import, 3);
    OK(hsa_amd_ipc_memory_detach(import));
}

CASE(import_over)
{
    char *import = share(on_device(SIZE)), byte = 0;
    OK(hsa_memory_copy(import + SIZE - 1 + bug, &byte, 1)); // @import_over
}

CASE(import_detached)
{
    char *import = share(on_device(SIZE)), byte;
    if (bug)
        OK(hsa_amd_ipc_memory_detach(import)); // @import_detached_freed
    OK(hsa_memory_copy(&byte, import, 1)); // @import_detached
}

CASE(detach_twice)
{
    char *import = share(on_device(SIZE));
    for (int i = 0; i <= bug; i++)
        OK(hsa_amd_ipc_memory_detach(import)); // @detach_twice
}

CASE(import_freed)
{
    char *import = share(on_device(SIZE));
    OK((bug ? hsa_amd_memory_pool_free : hsa_amd_ipc_memory_detach)(import)); // @import_freed
}

CASE(detach_in_copy)
{
    char *import = share(on_device(SIZE));
    hsa_signal_t gate = new_signal(), done = new_signal();
    OK(hsa_amd_memory_async_copy(on_host(64), cpu, import, gpu, 64, 1, &gate, done));
    if (!bug) {
        hsa_signal_store_screlease(gate, 0);
        await(done);
    }
    OK(hsa_amd_ipc_memory_detach(import)); // @detach_in_copy
}

/* Reads a handle from standard input. */
CASE(importer)
{
    hsa_amd_ipc_memory_t handle;
    void *import;
    CHECK(read(0, &handle, sizeof handle) == sizeof handle);
    if (hsa_amd_ipc_memory_attach(&handle, SIZE, 1, &gpu, &import)) {
        puts("attach refused");
        exit(8);
    }
    expect(import, 3);
    fill(import, 5);
    OK(hsa_amd_ipc_memory_detach(import));
}

/* Runs the importer, with its argument added to HSASAN_OPTIONS. */
CASE(exporter)
{
    hsa_amd_ipc_memory_t handle;
    int channel[2], status;
    char options[4096];
    on_device(4096); /* so that the buffer is not the first in one of the runtime's blocks */
    char *buffer = on_device(SIZE);
    fill(buffer, 3);
    OK(hsa_amd_ipc_memory_create(buffer, ROCM_7 ? SIZE : PAGES, &handle)); /* the length that each wants */
    CHECK(pipe(channel) == 0 && write(channel[1], &handle, sizeof handle) == sizeof handle);
    snprintf(options, sizeof options, "%s:%s", getenv("HSASAN_OPTIONS"), case_arguments[0]);
    setenv("HSASAN_OPTIONS", options, 1);
    if (fork() == 0) {
        dup2(channel[0], 0);
        execl("/proc/self/exe", "importer", "importer", (char *)NULL);
        _exit(127);
    }
    CHECK(wait(&status) > 0 && status == 0);
    expect(buffer, 5);
    OK(hsa_amd_memory_pool_free(buffer));
}

int main(int argc, char **argv)
{
    start_hsa();
    return run_cases(argc, argv);
}
