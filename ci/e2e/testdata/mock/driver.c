/* The HSA calls that lean on the driver: queues, events, copies and sharing. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

enum { PAGE = 4096, WORDS = 2 * PAGE / 4 };

static hsa_agent_t cpu, gpu;
static hsa_amd_memory_pool_t host_pool, device_pool;

static hsa_status_t take_pool(hsa_amd_memory_pool_t pool, void *out)
{
    *(hsa_amd_memory_pool_t *)out = pool;
    return HSA_STATUS_INFO_BREAK;
}

static hsa_status_t take_agent(hsa_agent_t agent, void *unused)
{
    hsa_device_type_t type;
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    *(type == HSA_DEVICE_TYPE_GPU ? &gpu : &cpu) = agent;
    hsa_amd_agent_iterate_memory_pools(agent, take_pool, type == HSA_DEVICE_TYPE_GPU ? &device_pool : &host_pool);
    return HSA_STATUS_SUCCESS;
}

static void start(void)
{
    OK(hsa_init());
    OK(hsa_iterate_agents(take_agent, NULL));
}

static void *allocate(hsa_amd_memory_pool_t pool, size_t size)
{
    void *p;
    OK(hsa_amd_memory_pool_allocate(pool, size, 0, &p));
    OK(hsa_amd_agents_allow_access(1, &gpu, NULL, p));
    return p;
}

static hsa_signal_t new_signal(void)
{
    hsa_signal_t signal;
    OK(hsa_signal_create(1, 0, NULL, &signal));
    return signal;
}

static void await(hsa_signal_t signal)
{
    while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED))
        ;
}

static int holds(const void *device, uint32_t word)
{
    uint32_t words[WORDS];
    OK(hsa_memory_copy(words, device, sizeof words));
    return words[0] == word && !memcmp(words, words + 1, sizeof words - sizeof word);
}

/* The upload is submitted first, but has to wait for the gate. */
static void copies(void)
{
    char *host = allocate(host_pool, PAGE), *device = allocate(device_pool, PAGE), *back = allocate(host_pool, 3 * 8);
    hsa_signal_t gate = new_signal(), uploaded = new_signal(), done = new_signal();
    hsa_pitched_ptr_t from = {device, 64, PAGE}, to = {back, 8, 3 * 8};
    OK(hsa_amd_memory_async_copy(device, gpu, host, cpu, PAGE, 1, &gate, uploaded));
    OK(hsa_amd_memory_async_copy_rect(&to, &(hsa_dim3_t){0}, &from, &(hsa_dim3_t){5, 1, 0}, &(hsa_dim3_t){8, 3, 1}, gpu,
                      hsaDeviceToHost, 1, &uploaded, done));
    usleep(5000);
    for (int i = 0; i < PAGE; i++)
        host[i] = i;
    hsa_signal_store_screlease(gate, 0);
    await(done);
    for (int i = 0; i < 3 * 8; i++)
        CHECK(back[i] == host[(1 + i / 8) * 64 + 5 + i % 8]);
    OK(hsa_amd_memory_pool_free(host) || hsa_amd_memory_pool_free(device) || hsa_amd_memory_pool_free(back));
}

static hsa_status_t queue_error;

static void on_queue_error(hsa_status_t status, hsa_queue_t *queue, void *noticed)
{
    queue_error = status;
    hsa_signal_store_screlease(*(hsa_signal_t *)noticed, 0);
}

static hsa_queue_t *new_queue(hsa_signal_t *noticed)
{
    hsa_queue_t *queue;
    OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, noticed ? on_queue_error : NULL, noticed, 0, 0, &queue));
    return queue;
}

static hsa_signal_t submit(hsa_queue_t *queue, hsa_packet_type_t type, hsa_signal_t first, hsa_signal_t second)
{
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    hsa_barrier_and_packet_t *packet = (hsa_barrier_and_packet_t *)queue->base_address + index % queue->size;
    hsa_signal_t done = new_signal();
    *packet = (hsa_barrier_and_packet_t){HSA_PACKET_TYPE_INVALID, .dep_signal = {first, second}, .completion_signal = done};
    __atomic_store_n(&packet->header, type, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, index);
    return done;
}

static const hsa_signal_t none;

static void barriers(void)
{
    hsa_queue_t *one = new_queue(NULL), *other = new_queue(NULL);
    hsa_signal_t a = new_signal(), b = new_signal();
    hsa_signal_t both = submit(one, HSA_PACKET_TYPE_BARRIER_AND, a, b), either = submit(other, HSA_PACKET_TYPE_BARRIER_OR, a, b);
    hsa_signal_store_screlease(b, 0);
    await(either);
    CHECK(hsa_signal_load_scacquire(both) == 1);
    hsa_signal_store_screlease(a, 0);
    await(both);
    OK(hsa_queue_destroy(one) || hsa_queue_destroy(other));
}

static void invalid_packet(void)
{
    hsa_signal_t noticed = new_signal();
    hsa_queue_t *queue = new_queue(&noticed);
    submit(queue, HSA_PACKET_TYPE_AGENT_DISPATCH, none, none);
    await(noticed);
    CHECK(queue_error == HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
    OK(hsa_queue_destroy(queue));
}

static void *await_in_thread(void *signal)
{
    OK(hsa_signal_wait_scacquire(*(hsa_signal_t *)signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_ACTIVE));
    return NULL;
}

static double cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

/* A waiter sleeps, though it asks to spin and its signal is beyond the usual 4,096. So does a blocked queue. */
static void idle(void)
{
    hsa_signal_t gate;
    for (int i = 0; i < 5000; i++)
        gate = new_signal();
    hsa_queue_t *queue = new_queue(NULL);
    hsa_signal_t done = submit(queue, HSA_PACKET_TYPE_BARRIER_AND, gate, none);
    pthread_t waiter;
    OK(pthread_create(&waiter, NULL, await_in_thread, &done));
    usleep(100000);
    double before = cpu_seconds();
    usleep(500000);
    CHECK(cpu_seconds() - before < 0.1);
    hsa_signal_store_screlease(gate, 0);
    OK(pthread_join(waiter, NULL) || hsa_queue_destroy(queue));
}

static void *clear_silently(void *signal)
{
    usleep(20000);
    hsa_signal_silent_store_screlease(*(hsa_signal_t *)signal, 0);
    return NULL;
}

/* A kernel, too, can change a signal without waking anyone. */
static void active_wait(void)
{
    hsa_signal_t signal = new_signal();
    pthread_t thread;
    OK(pthread_create(&thread, NULL, clear_silently, &signal));
    OK(hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_ACTIVE));
    OK(pthread_join(thread, NULL));
}

/* The queue is left behind on purpose: ROCr frees its memory without destroying it. */
static void restart(void)
{
    for (int round = 0; round < 3; round++) {
        await(submit(new_queue(NULL), HSA_PACKET_TYPE_BARRIER_AND, none, none));
        OK(hsa_shut_down());
        usleep(5000);
        start();
        copies();
    }
}

static int open_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    int count = 0;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static void many_buffers(void)
{
    static void *buffers[3000];
    int before = open_descriptors();
    for (int i = 0; i < 3000; i++)
        buffers[i] = allocate(device_pool, 100);
    CHECK(open_descriptors() <= before + 2);
    for (int i = 0; i < 3000; i++)
        OK(hsa_amd_memory_pool_free(buffers[i]));
}

static void large_buffer(void)
{
    size_t size = 300 << 20;
    char *device = allocate(device_pool, size), *end = device + size - 4 * WORDS;
    OK(hsa_amd_memory_fill(end, 7, WORDS));
    CHECK(holds(end, 7));
    OK(hsa_amd_memory_pool_free(device));
}

/* Runs one of this program's cases in a new process, whose standard input and output are pipes. */
static pid_t spawn(const char *name, int *to, int *from)
{
    int in[2], out[2];
    OK(pipe2(in, O_CLOEXEC) || pipe2(out, O_CLOEXEC));
    pid_t child = fork();
    if (!child) {
        dup2(in[0], 0), dup2(out[1], 1);
        execl("/proc/self/exe", "driver", name, NULL);
        _exit(127);
    }
    close(in[0]), close(out[1]);
    *to = in[1], *from = out[0];
    return child;
}

static void exporter(void)
{
    hsa_amd_ipc_memory_t handle;
    char go;
    allocate(device_pool, PAGE); /* with the fragment allocator, the next one is not first in its block */
    void *shared = allocate(device_pool, 4 * WORDS);
    OK(hsa_amd_memory_fill(shared, 1, WORDS) || hsa_amd_ipc_memory_create(shared, 4 * WORDS, &handle));
    CHECK(write(1, &handle, sizeof handle) == sizeof handle && read(0, &go, 1) == 1);
    CHECK(holds(shared, 2));
    OK(hsa_amd_memory_pool_free(shared));
    for (int i = 0; i < 8; i++)
        OK(hsa_amd_memory_fill(allocate(device_pool, 4 << 20), 3, WORDS));
    CHECK(write(1, &go, 1) == 1);
    pause();
}

static void import_outlives_exporter(void)
{
    hsa_amd_ipc_memory_t handle;
    int to, from;
    char go = 0;
    void *shared;
    pid_t child = spawn("exporter", &to, &from);
    CHECK(read(from, &handle, sizeof handle) == sizeof handle);
    OK(hsa_amd_ipc_memory_attach(&handle, 4 * WORDS, 1, &gpu, &shared));
    CHECK(holds(shared, 1));
    OK(hsa_amd_memory_fill(shared, 2, WORDS));
    CHECK(write(to, &go, 1) == 1 && read(from, &go, 1) == 1);
    CHECK(holds(shared, 2));
    CHECK(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
    CHECK(holds(shared, 2));
    OK(hsa_amd_ipc_memory_detach(shared));
}

#if HSA_AMD_INTERFACE_VERSION_MINOR >= 6
static void contiguous(void)
{
    void *device;
    OK(hsa_amd_memory_pool_allocate(device_pool, 4 * WORDS, HSA_AMD_MEMORY_POOL_CONTIGUOUS_FLAG, &device));
    OK(hsa_amd_memory_fill(device, 7, WORDS));
    CHECK(holds(device, 7));
}

enum { SHARED_DESCRIPTOR = 100 };

static uint32_t *map_for_all(hsa_amd_vmem_alloc_handle_t handle)
{
    void *address;
    hsa_amd_memory_access_desc_t access[] = {{HSA_ACCESS_PERMISSION_RW, gpu}, {HSA_ACCESS_PERMISSION_RW, cpu}};
    OK(hsa_amd_vmem_address_reserve(&address, 4 * WORDS, 0, 0) || hsa_amd_vmem_map(address, 4 * WORDS, 0, handle, 0));
    OK(hsa_amd_vmem_set_access(address, 4 * WORDS, access, 2));
    return address;
}

static void vmem_importer(void)
{
    hsa_amd_vmem_alloc_handle_t handle;
    OK(hsa_amd_vmem_import_shareable_handle(SHARED_DESCRIPTOR, &handle));
    uint32_t *words = map_for_all(handle);
    words[1] = words[0] + 1;
}

static void vmem_sharing(void)
{
    hsa_amd_vmem_alloc_handle_t handle;
    int descriptor, to, from, status;
    OK(hsa_amd_vmem_handle_create(device_pool, 4 * WORDS, MEMORY_TYPE_NONE, 0, &handle));
    uint32_t *words = map_for_all(handle), *alias = map_for_all(handle);
    words[0] = 41;
    OK(hsa_amd_vmem_export_shareable_handle(&descriptor, handle, 0));
    CHECK(dup2(descriptor, SHARED_DESCRIPTOR) >= 0 && waitpid(spawn("vmem_importer", &to, &from), &status, 0) > 0 && !status);
    CHECK(alias[1] == 42);
    OK(hsa_amd_vmem_unmap(words, 4 * WORDS) || hsa_amd_vmem_unmap(alias, 4 * WORDS) || hsa_amd_vmem_handle_release(handle));
    OK(hsa_amd_vmem_address_free(words, 4 * WORDS) || hsa_amd_vmem_address_free(alias, 4 * WORDS));
}
#endif

int main(int argc, char **argv)
{
    const struct test_case cases[] = {
        CASE(copies), CASE(barriers), CASE(invalid_packet), CASE(idle), CASE(restart), CASE(many_buffers),
        CASE(active_wait), CASE(large_buffer), CASE(exporter), CASE(import_outlives_exporter),
#if HSA_AMD_INTERFACE_VERSION_MINOR >= 6
        CASE(contiguous), CASE(vmem_importer), CASE(vmem_sharing),
#endif
    };
    start();
    return RUN_CASES(cases, argv);
}
