/* Start-up and helpers for cases that call HSA. */
#include "cases.h"

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

static hsa_agent_t cpu, gpu;
static hsa_amd_memory_pool_t host_pool, device_pool;

static inline hsa_status_t take_first_pool(hsa_amd_memory_pool_t pool, void *out)
{
    *(hsa_amd_memory_pool_t *)out = pool;
    return HSA_STATUS_INFO_BREAK;
}

static inline hsa_status_t take_agent(hsa_agent_t agent, void *unused)
{
    hsa_device_type_t type;
    (void)unused;
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    int is_gpu = type == HSA_DEVICE_TYPE_GPU;
    *(is_gpu ? &gpu : &cpu) = agent;
    hsa_amd_agent_iterate_memory_pools(agent, take_first_pool, is_gpu ? &device_pool : &host_pool);
    return is_gpu ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

static inline void start_hsa(void)
{
    OK(hsa_init());
    CHECK(hsa_iterate_agents(take_agent, NULL) == HSA_STATUS_INFO_BREAK);
}

static inline char *on_device(size_t size)
{
    void *p;
    OK(hsa_amd_memory_pool_allocate(device_pool, size, 0, &p));
    return (char *)p;
}

static inline char *on_host(size_t size)
{
    void *p;
    OK(hsa_amd_memory_pool_allocate(host_pool, size, 0, &p));
    OK(hsa_amd_agents_allow_access(1, &gpu, NULL, p));
    return (char *)p;
}

static inline hsa_amd_pointer_info_t info_of(const void *p)
{
    hsa_amd_pointer_info_t info;
    memset(&info, 0, sizeof info);
    info.size = sizeof info;
    OK(hsa_amd_pointer_info((void *)p, &info, NULL, NULL, NULL));
    return info;
}

static inline hsa_signal_t new_signal(void)
{
    hsa_signal_t signal;
    OK(hsa_signal_create(1, 0, NULL, &signal));
    return signal;
}

static inline void await(hsa_signal_t signal)
{
    while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED))
        continue;
}
