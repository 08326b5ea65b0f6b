/* The libdrm calls that ROCr makes. Those that concern no mock GPU go to the real library. */
#include <stdint.h>

#include "_cgo_export.h"
#include "mock_hooks.h"

/* libdrm's handles are opaque pointers. Ours are numbers with a tag that no pointer has. */
typedef uintptr_t device_handle, buffer_handle;
static const uintptr_t tag = (uintptr_t)0x6873 << 48;

static bool is_ours(uintptr_t handle) { return handle >> 48 == tag >> 48; }

enum { COMMAND_GEM_MMAP = 1, HANDLE_TYPE_KMS = 1, HANDLE_TYPE_DMA_BUF = 2 };

struct import_result {
    buffer_handle buffer;
    uint64_t size;
};

/* Calls the libdrm that the caller would have been bound to without us. */
#define FORWARD(name, missing, ...)                                                                \
    ({                                                                                             \
        static __thread void *caller_;                                                             \
        static __thread __typeof__(name) *real_;                                                   \
        if (!real_ || caller_ != __builtin_return_address(0)) {                                    \
            caller_ = __builtin_return_address(0);                                                 \
            real_ = hsasan_find_real(#name, caller_);                                              \
        }                                                                                          \
        real_ ? real_(__VA_ARGS__) : (missing);                                                    \
    })

HSASAN_EXPORT int drmOpenRender(int minor)
{
    int index = minor - MOCK_FIRST_RENDER_MINOR;
    if (index < 0 || index >= MOCK_MAX_GPUS || !hsasan_mock_active())
        return FORWARD(drmOpenRender, -ENOSYS, minor);
    int fd = mock_open_node(index);
    return fd < 0 ? -errno : fd;
}

HSASAN_EXPORT int drmCommandWriteRead(int fd, unsigned long command, void *data, unsigned long size)
{
    if (mock_node_of(fd) < 0)
        return FORWARD(drmCommandWriteRead, -ENOSYS, fd, command, data, size);
    if (command != COMMAND_GEM_MMAP || size < sizeof(uint64_t))
        return -EINVAL;
    uint64_t offset = MOCK_CALL(goMockMmapOffset(*(uint32_t *)data), 0);
    *(uint64_t *)data = offset;
    return offset ? 0 : -ENODEV;
}

HSASAN_EXPORT int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor, device_handle *device)
{
    int index = mock_node_of(fd);
    if (index < 0)
        return FORWARD(amdgpu_device_initialize, -ENOSYS, fd, major, minor, device);
    *major = 3, *minor = 57, *device = tag | index;
    return 0;
}

HSASAN_EXPORT int amdgpu_device_deinitialize(device_handle device)
{
    return is_ours(device) ? 0 : FORWARD(amdgpu_device_deinitialize, -ENOSYS, device);
}

HSASAN_EXPORT int amdgpu_device_get_fd(device_handle device)
{
    static int descriptors[MOCK_MAX_GPUS];
    if (!is_ours(device))
        return FORWARD(amdgpu_device_get_fd, -ENOSYS, device);
    int index = device ^ tag, fd = __atomic_load_n(&descriptors[index], __ATOMIC_RELAXED);
    if (mock_node_of(fd) != index) { /* not yet opened, or closed when ROCr shut down */
        fd = mock_open_node(index);
        __atomic_store_n(&descriptors[index], fd, __ATOMIC_RELAXED);
    }
    return fd;
}

HSASAN_EXPORT const char *amdgpu_get_marketing_name(device_handle device)
{
    return is_ours(device) ? MOCK_CALL(goMockName(), NULL) : FORWARD(amdgpu_get_marketing_name, NULL, device);
}

HSASAN_EXPORT int amdgpu_query_gpu_info(device_handle device, void *info)
{
    if (!is_ours(device))
        return FORWARD(amdgpu_query_gpu_info, -ENOSYS, device, info);
    return MOCK_CALL(goMockGPUInfo(info), false) ? 0 : -ENODEV;
}

HSASAN_EXPORT int amdgpu_bo_import(device_handle device, int type, uint32_t shared, struct import_result *result)
{
    if (!is_ours(device))
        return FORWARD(amdgpu_bo_import, -ENOSYS, device, type, shared, result);
    if (type != HANDLE_TYPE_DMA_BUF)
        return -EINVAL;
    uint64_t handle = 0;
    int error = MOCK_CALL(goMockImportBuffer(device ^ tag, shared, &handle, &result->size), ENODEV);
    result->buffer = error ? 0 : tag | handle;
    return -error;
}

HSASAN_EXPORT int amdgpu_bo_export(buffer_handle buffer, int type, uint32_t *shared)
{
    if (!is_ours(buffer))
        return FORWARD(amdgpu_bo_export, -ENOSYS, buffer, type, shared);
    if (type != HANDLE_TYPE_KMS)
        return -EINVAL;
    *shared = buffer ^ tag;
    return 0;
}

HSASAN_EXPORT int amdgpu_bo_free(buffer_handle buffer)
{
    if (!is_ours(buffer))
        return FORWARD(amdgpu_bo_free, -ENOSYS, buffer);
    return -MOCK_CALL(goMockFreeBuffer(buffer ^ tag), ENODEV);
}

HSASAN_EXPORT int amdgpu_bo_set_metadata(buffer_handle buffer, void *metadata)
{
    if (!is_ours(buffer))
        return FORWARD(amdgpu_bo_set_metadata, -ENOSYS, buffer, metadata);
    return -MOCK_CALL(goMockSetMetadata(buffer ^ tag, metadata), ENODEV);
}

HSASAN_EXPORT int amdgpu_bo_query_info(buffer_handle buffer, void *info)
{
    if (!is_ours(buffer))
        return FORWARD(amdgpu_bo_query_info, -ENOSYS, buffer, info);
    return -MOCK_CALL(goMockDescribeBuffer(buffer ^ tag, info), ENODEV);
}

HSASAN_EXPORT int amdgpu_bo_cpu_map(buffer_handle buffer, uintptr_t *address)
{
    if (!is_ours(buffer))
        return FORWARD(amdgpu_bo_cpu_map, -ENOSYS, buffer, address);
    return -MOCK_CALL(goMockMapForCPU(buffer ^ tag, address), ENODEV);
}

HSASAN_EXPORT int amdgpu_bo_va_op(buffer_handle buffer, uint64_t offset, uint64_t size, uint64_t address, uint64_t flags,
                  uint32_t operation)
{
    if (!is_ours(buffer))
        return FORWARD(amdgpu_bo_va_op, -ENOSYS, buffer, offset, size, address, flags, operation);
    return -MOCK_CALL(goMockChangeMapping(buffer ^ tag, operation, address, offset, size), ENODEV);
}
