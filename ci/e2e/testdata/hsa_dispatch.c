/* Kernels dispatched with packets made by hand. The code object is the file that KERNELS names. */
#include "hsa_cases.h"

#include <fcntl.h>

struct arguments {
    char *to, *from;
    int count;
} __attribute__((packed));

static hsa_executable_t executable;
static hsa_queue_t *queue;
static uint64_t kernel;
static hsa_signal_t opened, done;

static uint64_t find_kernel(const char *name)
{
    hsa_executable_symbol_t symbol;
    uint64_t object;
    OK(hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol));
    OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &object));
    return object;
}

static void *next_packet(void)
{
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    return (hsa_kernel_dispatch_packet_t *)queue->base_address + index % queue->size;
}

static void publish(void *packet, hsa_packet_type_t type, uint32_t setup)
{
    uint32_t fences = HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                      HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
    __atomic_store_n((uint32_t *)packet, type | fences | 1 << HSA_PACKET_HEADER_BARRIER | setup << 16, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, hsa_queue_load_write_index_relaxed(queue) - 1);
}

/* The kernel waits behind a barrier until finish(). */
static void dispatch(struct arguments *arguments)
{
    hsa_barrier_and_packet_t *barrier = next_packet();
    *barrier = (hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_INVALID, .dep_signal = {opened = new_signal()}};
    publish(barrier, HSA_PACKET_TYPE_BARRIER_AND, 0);
    hsa_kernel_dispatch_packet_t *packet = next_packet();
    *packet = (hsa_kernel_dispatch_packet_t){
        HSA_PACKET_TYPE_INVALID, 0, 64, 1, 1, 0, 64, 1, 1,
        .kernel_object = kernel, .kernarg_address = arguments, .completion_signal = done = new_signal()};
    publish(packet, HSA_PACKET_TYPE_KERNEL_DISPATCH, 1);
}

static void finish(void)
{
    hsa_signal_store_screlease(opened, 0);
    await(done);
}

static struct arguments *new_arguments(size_t size)
{
    struct arguments *buffer = (struct arguments *)on_host(size), all = {on_device(100), on_device(100), 25};
    return memcpy(buffer, &all, size);
}

CASE(short_arguments)
{
    struct arguments *arguments = new_arguments(sizeof *arguments - 4 * bug); // @short_arguments_allocated
    dispatch(arguments);
    finish();
}

CASE(hidden_arguments_left_out)
{
    struct arguments *arguments = new_arguments(sizeof *arguments);
    arguments->to = on_host(100);
    *(int *)arguments->to = -1;
    kernel = find_kernel("global_offset.kd");
    dispatch(arguments);
    finish();
    CHECK(*(int *)arguments->to == 0);
}

CASE(arguments_in_use)
{
    struct arguments *arguments = new_arguments(sizeof *arguments);
    dispatch(arguments); // @arguments_in_use_launched
    if (!bug)
        finish();
    OK(hsa_amd_memory_pool_free(arguments)); // @arguments_in_use
}

CASE(rewritten_arguments)
{
    struct arguments *arguments = new_arguments(sizeof *arguments);
    char *first = arguments->to;
    dispatch(arguments);
    if (!bug)
        arguments->to = on_device(100);
    OK(hsa_amd_memory_pool_free(first)); // @rewritten_arguments
    finish();
}

int main(int argc, char **argv)
{
    hsa_code_object_reader_t reader;
    start_hsa();
    OK(hsa_code_object_reader_create_from_file(open(getenv("KERNELS"), O_RDONLY), &reader));
    OK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL, &executable));
    OK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
    OK(hsa_executable_freeze(executable, NULL));
    kernel = find_kernel("copy.kd");
    OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, UINT32_MAX, UINT32_MAX, &queue));
    return run_cases(argc, argv);
}
