// A tool that makes the runtime act as later releases do. With HIDE_QUEUES, hsasan does not see queues being made.
// Otherwise they are made by way of hsa_amd_queue_create, which this also provides.
#define AMD_INTERNAL_BUILD
#include <hsa/hsa_api_trace.h>

#include <dlfcn.h>
#include <stdlib.h>

typedef void (*queue_callback)(hsa_status_t, hsa_queue_t *, void *);

struct descriptor {
    uint16_t version, flags;
    uint8_t engine;
    uint32_t bytes, priority;
    queue_callback callback;
    void *data;
    hsa_queue_t *queue;
    const uint32_t *cu_mask;
    uint32_t type, private_size, cu_mask_bits, reserved[9];
};

static decltype(hsa_amd_queue_intercept_create) *create_unseen;

extern "C" hsa_status_t hsa_amd_queue_create(hsa_agent_t agent, descriptor *d, uint32_t)
{
    return create_unseen(agent, d->bytes / 64, d->type, d->callback, d->data, d->private_size, UINT32_MAX, &d->queue);
}

static hsa_status_t create_by_descriptor(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type, queue_callback callback,
                                         void *data, uint32_t private_size, uint32_t, hsa_queue_t **queue)
{
    descriptor d = {1, 0, 0, size * 64, HSA_AMD_QUEUE_PRIORITY_HIGH, callback, data, nullptr, nullptr, type, private_size};
    hsa_status_t status = ((decltype(hsa_amd_queue_create) *)dlsym(RTLD_DEFAULT, "hsa_amd_queue_create"))(agent, &d, 1);
    *queue = d.queue;
    return status;
}

extern "C" bool OnLoad(HsaApiTable *table)
{
    create_unseen = table->amd_ext_->hsa_amd_queue_intercept_create_fn;
    table->core_->hsa_queue_create_fn = getenv("HIDE_QUEUES") ? create_unseen : create_by_descriptor;
    return true;
}
