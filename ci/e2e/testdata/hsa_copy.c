/* HSA's copies and fills, and what they may outlive. */
#include "hsa_cases.h"

#include <semaphore.h>
#include <unistd.h>

static char data[8192];

CASE(copy_over)
{
    char *p = on_device(100); // @copy_over_allocated
    OK(hsa_memory_copy(p, data, 100 + bug)); // @copy_over
}

CASE(copy_over_page)
{
    char *p = on_device(4096);
    OK(hsa_memory_copy(data, p + 4000, 96 + bug)); // @copy_over_page
}

CASE(copy_under)
{
    char *p = on_device(100);
    OK(hsa_memory_copy(p - 8 * bug, data, 16)); // @copy_under
}

CASE(copy_before)
{
    char *p = on_device(100);
    OK(hsa_memory_copy(data, p - 16 * bug, 8)); // @copy_before
}

CASE(copy_endless)
{
    char *p = on_device(100), *q = on_device(100);
    OK(hsa_memory_copy(p, q, bug ? SIZE_MAX : 100)); // @copy_endless
}

CASE(copy_freed)
{
    char *p = on_device(100); // @copy_freed_allocated
    OK(hsa_amd_memory_pool_free(p)); // @copy_freed_freed
    char *again = on_device(100);
    OK(hsa_memory_copy(data, bug ? p : again, 4)); // @copy_freed
}

CASE(copy_overlap)
{
    char buffer[128] = "x";
    OK(hsa_memory_copy(buffer, buffer, 64));
    OK(hsa_memory_copy(buffer, buffer + (bug ? 40 : 64), 64)); // @copy_overlap
}

CASE(async_over)
{
    char *from = on_host(200), *to = on_device(100); // @async_over_allocated
    hsa_signal_t done = new_signal();
    strcpy(from, "async");
    OK(hsa_amd_memory_async_copy(to, gpu, from, cpu, 100 + bug, 0, NULL, done)); // @async_over
    await(done);
    OK(hsa_memory_copy(data, to, 6));
    CHECK(bug || !strcmp(data, "async"));
}

CASE(async_overlap)
{
    char *p = on_host(128);
    hsa_signal_t done = new_signal();
    OK(hsa_amd_memory_async_copy(p, gpu, p + (bug ? 40 : 64), gpu, 64, 0, NULL, done)); // @async_overlap
    await(done);
}

#if HSA_AMD_INTERFACE_VERSION_MINOR >= 6
CASE(engine_over)
{
    char *from = on_host(100), *to = on_device(200);
    hsa_signal_t done = new_signal();
    OK(hsa_amd_memory_async_copy_on_engine(to, gpu, from, cpu, 100 + bug, 0, NULL, done, HSA_AMD_SDMA_ENGINE_0, false)); // @engine_over
    await(done);
}
#endif

static hsa_status_t copy_rows(char *to, uint32_t to_x, char *from, uint32_t from_x, uint32_t rows)
{
    hsa_pitched_ptr_t destination = {to, 64, 1024}, source = {from, 64, 1024};
    hsa_dim3_t to_offset = {to_x, 0, 0}, from_offset = {from_x, 0, 0}, range = {32, rows, 1};
    hsa_signal_t done = new_signal();
    hsa_status_t status = hsa_amd_memory_async_copy_rect(&destination, &to_offset, &source, &from_offset, &range, gpu, hsaDeviceToDevice, 0, NULL, done); // @rect_over @rect_overlap
    await(done);
    return status;
}

/* The last row needs only its width, not a whole pitch. */
CASE(rect_over) { OK(copy_rows(on_device(3 * 64 + 32), 0, on_device(1024), 0, 4 + bug)); }

/* Rows that interleave do not overlap. */
CASE(rect_overlap)
{
    char *p = on_device(1024);
    OK(copy_rows(p, 0, p, bug ? 28 : 32, 4));
}

CASE(fill_over)
{
    char *p = on_device(100); // @fill_over_allocated
    TRY(hsa_amd_memory_fill(p, 0x01010101, 25 + bug)); // @fill_over
    OK(hsa_memory_copy(data, p, 100));
    CHECK(bug || data[99] == 1);
}

CASE(fill_freed)
{
    char *p = on_device(100);
    if (bug)
        OK(hsa_amd_memory_pool_free(p)); // @fill_freed_freed
    TRY(hsa_amd_memory_fill(p, 0, 1)); // @fill_freed
}

/* The copy waits for a gate, so it cannot have finished before that opens. */
CASE(free_in_copy)
{
    char *from = on_host(100), *to = on_device(100); // @free_in_copy_allocated
    hsa_signal_t gate = new_signal(), done = new_signal();
    OK(hsa_amd_memory_async_copy(to, gpu, from, cpu, 100, 1, &gate, done)); // @free_in_copy_launched
    OK(hsa_amd_memory_pool_free(on_device(100)));
    if (!bug) {
        hsa_signal_store_screlease(gate, 0);
        await(done);
        hsa_signal_store_relaxed(done, 1); /* a signal that is reused looks unfinished again */
    }
    OK(hsa_amd_memory_pool_free(to)); // @free_in_copy
}

/* Fills a queue to the brim behind a gate, with one ring of the doorbell or one for each packet. */
CASE(full_queue)
{
    hsa_queue_t *queue;
    OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, 0, 0, &queue));
    for (int ring_each = 0; ring_each < 2; ring_each++) {
        hsa_signal_t gate = new_signal(), done = new_signal();
        hsa_signal_store_relaxed(done, queue->size);
        while (hsa_queue_load_read_index_scacquire(queue) < hsa_queue_load_write_index_relaxed(queue))
            continue;
        for (uint32_t i = 0; i < queue->size; i++) {
            uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
            hsa_barrier_and_packet_t *packet = (hsa_barrier_and_packet_t *)queue->base_address + index % queue->size;
            *packet = (hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_INVALID, .dep_signal = {gate}, .completion_signal = done};
            __atomic_store_n(&packet->header, HSA_PACKET_TYPE_BARRIER_AND, __ATOMIC_RELEASE);
            if (ring_each || i + 1 == queue->size)
                hsa_signal_store_screlease(queue->doorbell_signal, index);
        }
        hsa_signal_store_screlease(gate, 0);
        await(done);
    }
    OK(hsa_queue_destroy(queue));
}

static sem_t handled;
static hsa_status_t on_event(const hsa_amd_event_t *event, void *claims)
{
    printf("handler saw event %d at %#lx\n", event->event_type, (unsigned long)event->memory_fault.virtual_address);
    sem_post(&handled);
    return claims ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR;
}

static void fault(void)
{
    OK(hsa_amd_memory_async_copy((void *)0x123456000, gpu, on_host(64), cpu, 64, 0, NULL, new_signal())); // @fault
}

CASE(fault)
{
    fault();
    pause();
}

CASE(fault_declined)
{
    OK(hsa_amd_register_system_event_handler(on_event, NULL));
    case_fault();
}

CASE(fault_claimed)
{
    sem_init(&handled, 0, 0);
    OK(hsa_amd_register_system_event_handler(on_event, &handled));
    fault();
    sem_wait(&handled);
    puts("went on");
    _exit(0);
}

int main(int argc, char **argv)
{
    start_hsa();
    return run_cases(argc, argv);
}
