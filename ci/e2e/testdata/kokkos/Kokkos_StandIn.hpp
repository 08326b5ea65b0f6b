// As much of Kokkos as a tool can see: how it is loaded, what it is told, and the header before each View's data.
#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

namespace Kokkos {
struct Space {
    char name[64];
};
inline struct {
    void (*begin)(const char *, uint32_t, uint64_t *);
    void (*end)(uint64_t);
    void (*allocated)(Space, const char *, const void *, uint64_t);
    void (*settings)(uint32_t, bool *);
} tool;

inline void initialize()
{
    const char *name = getenv("KOKKOS_TOOLS_LIBS");
    void *library = name ? dlopen(name, RTLD_NOW | RTLD_GLOBAL) : nullptr;
    bool fences[256] = {library != nullptr};
    if (library) {
        *(void **)&tool.begin = dlsym(library, "kokkosp_begin_parallel_for");
        *(void **)&tool.end = dlsym(library, "kokkosp_end_parallel_for");
        *(void **)&tool.allocated = dlsym(library, "kokkosp_allocate_data");
        *(void **)&tool.settings = dlsym(library, "kokkosp_request_tool_settings");
    }
    if (tool.settings)
        tool.settings(1, fences);
    printf("fences: %d\n", fences[0]);
}

template <class T> __attribute__((noinline)) T *allocate(const char *label, size_t count)
{
    char header[256] = {}, *start;
    hipMalloc(&start, sizeof header + count * sizeof(T));
    if (tool.allocated)
        tool.allocated({"HIP"}, label, start, count * sizeof(T));
    hipMemcpyAsync(start, header, sizeof header, hipMemcpyHostToDevice, nullptr);
    hipMemcpy(header, start, sizeof header, hipMemcpyDeviceToHost);
    return (T *)(start + sizeof header);
}

inline void release(void *data) { hipFree((char *)data - 256); }

template <class Body> __global__ void driver(Body body) { body(threadIdx.x); }

template <class Body> __attribute__((noinline)) void parallel_for(const char *label, int count, Body body)
{
    uint64_t id = 0;
    if (tool.begin)
        tool.begin(label, 0, &id);
    driver<<<1, count>>>(body);
    if (tool.end)
        tool.end(id);
    hipDeviceSynchronize();
}
} // namespace Kokkos
