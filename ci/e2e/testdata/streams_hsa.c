/* Copies that HSA's signals order. */
#include "hsa_cases.h"

static void copy(char *to, char *from, int dependencies, hsa_signal_t after, hsa_signal_t done)
{
    OK(hsa_amd_memory_async_copy(to, gpu, from, gpu, 4096, dependencies, dependencies ? &after : NULL, done)); // @copy
}

CASE(dependency)
{
    char *a = on_device(4096), *b = on_device(4096), *c = on_device(4096);
    hsa_signal_t first = new_signal(), second = new_signal();
    copy(b, a, 0, first, first);
    copy(c, b, !bug, first, second);
    await(second), await(first);
}

CASE(read_too_soon)
{
    char *device = on_device(4096), *host = on_host(4096);
    hsa_signal_t done = new_signal();
    OK(hsa_amd_memory_async_copy(host, cpu, device, gpu, 4096, 0, NULL, done));
    while (!bug && hsa_signal_load_scacquire(done))
        ;
    printf("%d\n", host[9]); // @read_too_soon
    await(done);
}

/* The second copy is submitted first, and waits for a signal that the host sets once the other is over. */
CASE(gated)
{
    char *a = on_device(4096), *b = on_device(4096), *host = on_host(4096);
    hsa_signal_t gate = new_signal(), first = new_signal(), second = new_signal();
    hsa_signal_condition_t equal = HSA_SIGNAL_CONDITION_EQ;
    hsa_signal_value_t zero = 0, found;
    OK(hsa_amd_memory_async_copy(host, cpu, b, gpu, 4096, 1, &gate, second));
    OK(hsa_amd_memory_fill(b, 1, 1024));
    hsa_signal_store_screlease(gate, 0);
    OK(hsa_amd_signal_wait_any(1, &second, &equal, &zero, UINT64_MAX, HSA_WAIT_STATE_BLOCKED, &found));
    CHECK(host[0] == 1);
    copy(b, a, 0, first, first);
    await(first);
}

int main(int argc, char **argv)
{
    start_hsa();
    return run_cases(argc, argv);
}
