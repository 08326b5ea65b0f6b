// Misuse of HIP's API, most of which never reaches HSA.
#include "cases.h"

#include <hip/hip_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

static char data[8192];

static char *bytes(size_t size = 100)
{
    char *p;
    OK(hipMalloc(&p, size)); // @buffer
    return p;
}

static hipStream_t new_stream()
{
    hipStream_t stream;
    OK(hipStreamCreate(&stream));
    return stream;
}

static char *freed_if_bug()
{
    char *p = bytes();
    if (bug)
        OK(hipFree(p)); // @free
    return p;
}

CASE(double_free) { TRY(hipFree(freed_if_bug())); } // @double_free
CASE(interior_free) { TRY(hipFree(bytes() + 8 * bug)); } // @interior_free
CASE(foreign_free) { TRY(hipFree(bug ? data : nullptr)); } // @foreign_free

CASE(host_double_free)
{
    void *p;
    OK(hipHostMalloc(&p, 100));
    for (int i = 0; i <= bug; i++)
        TRY(hipHostFree(p)); // @host_double_free
}

CASE(managed_double_free)
{
    void *p;
    OK(hipMallocManaged(&p, 100));
    for (int i = 0; i <= bug; i++)
        TRY(hipFree(p)); // @managed_double_free
}

CASE(async_double_free)
{
    void *p;
    hipStream_t stream = new_stream();
    OK(hipMallocAsync(&p, 100, stream));
    for (int i = 0; i <= bug; i++)
        TRY(hipFreeAsync(p, stream)); // @async_double_free
    OK(hipStreamSynchronize(stream));
}

CASE(mismatch)
{
    void *p;
    OK(hipHostMalloc(&p, 100)); // @mismatch_allocated
    OK((bug ? hipFree : hipHostFree)(p)); // @mismatch
}

CASE(upload_over) { TRY(hipMemcpy(bytes(), data, 100 + bug, hipMemcpyHostToDevice)); } // @upload_over
CASE(download_over) { TRY(hipMemcpyDtoH(data, bytes() + 50, 50 + bug)); } // @download_over
CASE(past_end) { TRY(hipMemcpy(bytes() + (bug ? 100 : 92), data, 8, hipMemcpyDefault)); } // @past_end
CASE(device_over) { TRY(hipMemcpyAsync(bytes(), bytes(200), 100 + bug, hipMemcpyDeviceToDevice, new_stream())); } // @device_over
CASE(default_freed) { TRY(hipMemcpy(freed_if_bug(), data, 6, hipMemcpyDefault)); } // @default_freed
CASE(memset_over) { TRY(hipMemset(bytes(), 0, 100 + bug)); } // @memset_over
CASE(memset_freed) { TRY(hipMemsetAsync(freed_if_bug(), 0, 4, new_stream())); } // @memset_freed
CASE(words_over) { TRY(hipMemsetD32(bytes(), 0, 25 + bug)); } // @words_over

CASE(overlap)
{
    char *p = bytes();
    OK(hipMemcpy(p, p + 50 - bug, 50, hipMemcpyDeviceToDevice)); // @overlap
}

CASE(rows_over)
{
    void *p;
    size_t pitch;
    OK(hipMallocPitch(&p, &pitch, 100, 4));
    TRY(hipMemcpy2D(p, pitch, data, 100, 100, 4 + bug, hipMemcpyHostToDevice)); // @rows_over
}

CASE(memset_rows_over) { TRY(hipMemset2D(bytes(3 * 64 + 16), 64, 0, 16 + bug, 4)); } // @memset_rows_over

CASE(slices_over)
{
    hipMemcpy3DParms copy = {};
    OK(hipMalloc3D(&copy.dstPtr, make_hipExtent(16, 4, 2)));
    copy.srcPtr = make_hipPitchedPtr(data, 16, 16, 4);
    copy.extent = make_hipExtent(16, 4, 2);
    copy.dstPos.z = bug;
    copy.kind = hipMemcpyHostToDevice;
    TRY(hipMemcpy3D(&copy)); // @slices_over
}

CASE(memset_slices_over)
{
    hipPitchedPtr p;
    OK(hipMalloc3D(&p, make_hipExtent(16, 4, 2)));
    TRY(hipMemset3D(p, 7, make_hipExtent(16, 4, 2 + bug))); // @memset_slices_over
    OK(hipMemset3DAsync(p, 9, make_hipExtent(16, 4, 1), new_stream()));
    OK(hipDeviceSynchronize());
    OK(hipMemcpy(data, p.ptr, 1, hipMemcpyDeviceToHost));
    CHECK(data[0] == 9);
}

__device__ int coefficients[10];
__global__ void keep_symbol(int *out) { *out = coefficients[*out]; }
CASE(to_symbol_over) { TRY(hipMemcpyToSymbol(HIP_SYMBOL(coefficients), data, 40 + bug)); } // @to_symbol_over
CASE(from_symbol_over) { TRY(hipMemcpyFromSymbol(data, HIP_SYMBOL(coefficients), 8, 32 + bug)); } // @from_symbol_over

CASE(async_size)
{
    void *p;
    hipStream_t stream = new_stream();
    OK(hipMallocAsync(&p, 1040, stream));
    OK(hipFreeAsync(p, stream));
    OK(hipMallocAsync(&p, 1000, stream)); // @async_size_allocated
    TRY(hipMemsetAsync(p, 0, 1000 + bug, stream)); // @async_size
    OK(hipFreeAsync(p, stream));
}

CASE(async_freed)
{
    void *p;
    hipStream_t stream = new_stream();
    OK(hipMallocAsync(&p, 100, stream));
    if (bug)
        OK(hipFreeAsync(p, stream)); // @async_freed_freed
    TRY(hipMemsetAsync(p, 0, 100, stream)); // @async_freed
}

CASE(managed_freed)
{
    volatile int *p;
    OK(hipMallocManaged((void **)&p, 100));
    if (bug)
        OK(hipFree((void *)p)); // @managed_freed_freed
    p[1] = 1; // @managed_freed
}

CASE(round_trips)
{
    for (size_t size : {(size_t)100, (size_t)65537, 5 * MiB}) {
        char *in = (char *)malloc(size), *out = (char *)calloc(1, size), *a = bytes(size), *b = bytes(size);
        for (size_t i = 0; i < size; i++)
            in[i] = i % 251;
        OK(hipMemcpy(a, in, size, hipMemcpyHostToDevice));
        OK(hipMemcpy(b, a, size, hipMemcpyDeviceToDevice));
        OK(hipMemset(b + 1, 9, size / 2));
        memset(in + 1, 9, size / 2);
        OK(hipMemcpy(out, b, size, hipMemcpyDeviceToHost));
        CHECK(!memcmp(in, out, size));
        OK(hipFree(a) | hipFree(b));
        free(in), free(out);
    }
}

CASE(leak)
{
    void *p;
    OK(hipMalloc(&p, 1234)); // @leak
    if (!bug)
        OK(hipFree(p));
}

// Its destructor runs after ours would.
static struct Owner {
    char *buffer;
    ~Owner() { if (buffer) OK(hipFree(buffer)); }
} owner;
CASE(freed_by_destructor) { owner.buffer = bytes(); }

CASE(reset)
{
    bytes();
    OK(hipDeviceReset());
}

CASE(importer)
{
    hipIpcMemHandle_t handle;
    void *p;
    CHECK(read(0, &handle, sizeof handle) == sizeof handle);
    // hipIpcMemLazyEnablePeerAccess is 0 in HIP 5.2, and 1 later.
    CHECK(hipIpcOpenMemHandle(&p, handle, 0) == hipSuccess || hipIpcOpenMemHandle(&p, handle, 1) == hipSuccess);
    OK(hipMemcpy(data, p, 100, hipMemcpyDeviceToHost));
    CHECK(!strcmp(data, "to the importer"));
    OK(hipMemcpy(p, "back", 5, hipMemcpyHostToDevice));
    OK(hipIpcCloseMemHandle(p));
}

// Runs the importer, with its argument added to HSASAN_OPTIONS.
CASE(exporter)
{
    hipIpcMemHandle_t handle;
    int channel[2], status;
    char *p = bytes();
    OK(hipMemcpy(p, "to the importer", 16, hipMemcpyHostToDevice));
    OK(hipIpcGetMemHandle(&handle, p));
    CHECK(pipe(channel) == 0 && write(channel[1], &handle, sizeof handle) == sizeof handle);
    snprintf(data, sizeof data, "%s:%s", getenv("HSASAN_OPTIONS"), case_arguments[0]);
    setenv("HSASAN_OPTIONS", data, 1);
    if (fork() == 0) {
        dup2(channel[0], 0);
        execl("/proc/self/exe", "importer", "importer", (char *)nullptr);
        _exit(127);
    }
    CHECK(wait(&status) > 0 && status == 0);
    OK(hipMemcpy(data, p, 5, hipMemcpyDeviceToHost));
    CHECK(!strcmp(data, "back"));
}

CASE(interior_handle)
{
    hipIpcMemHandle_t handle;
    OK(hipIpcGetMemHandle(&handle, bytes(1000) + 256 * bug)); // @interior_handle
}

CASE(cache_switches)
{
    for (const char *name : {"PYTORCH_NO_HIP_MEMORY_CACHING", "PYTORCH_NO_CUDA_MEMORY_CACHING", "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD"})
        printf("%s=%s\n", name, getenv(name) ? getenv(name) : "unset");
}

int main(int argc, char **argv) { return run_cases(argc, argv); }
