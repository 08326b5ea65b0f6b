// Kernels that misuse memory, for every detector.
#include "hsa_cases.h"

#include <hip/hip_runtime.h>
#include <hsasan.h>
#include <unistd.h>

#include "old_headers.h"

template <typename T = int> static T *ints(size_t count = 100)
{
    T *p;
    OK(hipMalloc(&p, count * sizeof(T))); // @buffer
    return p;
}

static void finish() { OK(hipDeviceSynchronize()); } // @finish

__device__ inline void store(int *p, long i) { p[i] = 1; } // @store
__global__ void write_at(int *p, long i) { store(p, i); } // @write_at
__global__ void read_at(const int *p, long i, int *out) { *out = p[i + threadIdx.x]; } // @read_at
__global__ void idle(int *) {}

static void write_one(int *p, long i, hipStream_t stream = nullptr) { write_at<<<1, 1, 0, stream>>>(p, i); } // @launch_write
static void read_one(const int *p, long i) { read_at<<<1, 1>>>(p, i, ints()); } // @launch_read

CASE(write_over) { write_one(ints(), 99 + bug), finish(); }
CASE(write_over_pages) { write_one(ints(1024), 1023 + bug), finish(); }
CASE(write_under) { write_one(ints(), -bug), finish(); }
CASE(read_over) { read_one(ints(), 99 + bug), finish(); }
CASE(read_over_pages) { read_one(ints(1024), 1023 + bug), finish(); }
CASE(read_under) { read_one(ints(), -bug), finish(); }
CASE(read_partly) { read_one((int *)ints<char>(100 - bug), 24), finish(); }
CASE(write_past_redzone) { write_one(ints(), bug ? 1100 : 0), finish(); }

__global__ void fill_grid(int *p, int width) // all lanes of the last rows are at fault
{
    p[(blockIdx.y * blockDim.y + threadIdx.y) * width + threadIdx.x] = 1; // @many_lanes
}
CASE(many_lanes) { fill_grid<<<dim3(1, 3), dim3(8, 4)>>>(ints(bug ? 8 * 9 + 3 : 8 * 12), 8), finish(); } // @many_lanes_launched

__global__ void uniform_read(const int *__restrict__ p, int i, int *__restrict__ out) { *out = p[i]; } // @uniform_over
CASE(uniform_over) { uniform_read<<<1, 64>>>(ints(), 99 + bug, ints()), finish(); }

__global__ void count_at(int *p, int i) { atomicAdd(p + i, 1); } // @atomic_over
CASE(atomic_over) { count_at<<<1, 1>>>(ints(), 99 + bug), finish(); }

__global__ void copy_all(int *to, const int *from) { to[threadIdx.x] = from[threadIdx.x]; }
CASE(copy_redzones) { copy_all<<<1, 100 + bug>>>(ints(), ints()), finish(); }

// The compiler widens both of these, which is no bug.
struct Triple { int x, y, z; };
__global__ void widened(const void *__restrict__ triple, unsigned short *last, int *__restrict__ out)
{
    Triple t = *(const Triple *)__builtin_assume_aligned(triple, 16);
    *out = t.x + t.y + t.z;
#if __clang_major__ >= 19 // clang 15 cannot compile it
    __atomic_fetch_add(last, 1, __ATOMIC_RELAXED);
#endif
}
CASE(widened) { widened<<<1, 1>>>(ints(3), ints<unsigned short>(3) + 2, ints()), finish(); }

static int *freed_if_bug()
{
    int *p = ints();
    if (bug)
        OK(hipFree(p)); // @free
    return p;
}

CASE(write_freed) { write_one(freed_if_bug(), 5), finish(); }
CASE(read_freed) { read_one(freed_if_bug(), 5), finish(); }

CASE(write_reallocated)
{
    int *p = freed_if_bug();
    for (int i = 0; i < 8; i++)
        ints();
    write_one(p, 0), finish();
}

__global__ void write_through(int **table, int i) { table[0][i] = 1; } // @write_through
static void write_indirectly(int *p, int i)
{
    int **table = ints<int *>(1);
    OK(hipMemcpy(table, &p, sizeof p, hipMemcpyHostToDevice));
    write_through<<<1, 1>>>(table, i);
    finish();
}

CASE(indirect_freed) { write_indirectly(freed_if_bug(), 0); }

CASE(indirect_over)
{
    int *p = ints();
    write_indirectly(p, 99 + bug);
    OK(hipFree(p)); // @indirect_free
}

CASE(indirect_over_at_exit) { write_indirectly(ints(), 99 + bug); }

struct View { long count; int *data; };
__global__ void write_view(View view) { view.data[view.count - 1] = 1; }
CASE(struct_over) { write_view<<<1, 1>>>(View{100 + bug, ints()}), finish(); }

// A freed pointer that is not used is no bug, and neither is a free straight after a launch.
CASE(harmless)
{
    int *p = ints();
    write_one(p, 0);
    OK(hipFree(p));
    idle<<<1, 1>>>(p);
    finish();
}

CASE(wild) { write_one(bug ? (int *)0x123456000 : ints(), 0), finish(); }
CASE(null) { write_one(bug ? nullptr : ints(), 2), finish(); }
CASE(host_pointer) { write_one(bug ? (int *)malloc(MiB) : ints(), 2), finish(); }

CASE(pinned_over)
{
    int *p;
    OK(hipHostMalloc(&p, 400));
    write_one(p, 99 + bug), finish();
}

CASE(registered_over)
{
    int *host = (int *)aligned_alloc(4096, 4096), *p;
    OK(hipHostRegister(host, 400, hipHostRegisterDefault));
    OK(hipHostGetDevicePointer((void **)&p, host, 0));
    write_one(p, 99 + bug), finish();
    OK(hipHostUnregister(host));
    free(host);
}

CASE(managed_over)
{
    int *p;
    OK(hipMallocManaged(&p, 400));
    write_one(p, 99 + bug), finish();
}

__device__ int table[10];
__global__ void write_table(int i) { table[i] = 1; } // @global_over
CASE(global_over) { write_table<<<1, 1>>>(9 + bug), finish(); }

__global__ void use_lds(int *out, int shift)
{
    __shared__ int tile[64];
    tile[threadIdx.x + shift] = 1; // @lds_over
    __syncthreads();
    *out = tile[63 - threadIdx.x];
}
CASE(lds_over) { use_lds<<<1, 64>>>(ints(), bug), finish(); }

__global__ void use_dynamic_lds(int *out, int i)
{
    extern __shared__ int dynamic[];
    dynamic[threadIdx.x] = 1;
    __syncthreads();
    *out = dynamic[i]; // @dynamic_lds_over
}
CASE(dynamic_lds_over) { use_dynamic_lds<<<1, 10, 40>>>(ints(), 9 + bug), finish(); }

__global__ void use_scratch(int *out, int i)
{
    volatile int local[64];
    local[i] = 1; // @scratch_over
    *out = local[i % 64];
}
CASE(scratch_over) { use_scratch<<<1, 1>>>(ints(), bug ? 1000 : 63), finish(); }

static hipStream_t new_stream()
{
    hipStream_t stream;
    OK(hipStreamCreate(&stream));
    return stream;
}

static int *stream_ordered(size_t count, hipStream_t stream)
{
    int *p;
    OK(hipMallocAsync((void **)&p, count * sizeof *p, stream));
    return p;
}

// The second buffer is the first one again, a little smaller.
CASE(async_over)
{
    hipStream_t stream = new_stream();
    int *p = stream_ordered(104, stream);
    write_one(p, 103, stream);
    OK(hipFreeAsync(p, stream));
    write_one(stream_ordered(100, stream), 99 + bug, stream), finish();
}

// Runs until the host says so, which keeps what follows it on its stream from starting.
__global__ void hold(int *, volatile int *go)
{
    while (!*go)
        __builtin_amdgcn_s_sleep(8);
}

static volatile int *flag()
{
    int *go;
    OK(hipHostMalloc(&go, sizeof *go));
    *go = 0;
    return go;
}

CASE(async_freed)
{
    hipStream_t stream = new_stream();
    volatile int *go = flag();
    int *p = stream_ordered(100, stream);
    hold<<<1, 1, 0, stream>>>(nullptr, go);
    write_one(p, 0, stream); // runs after hipFreeAsync has returned, yet before the free
    OK(hipFreeAsync(p, stream)); // @async_freed_freed
    if (bug)
        read_at<<<1, 1, 0, stream>>>(p, 0, (int *)go);
    *go = 1;
    finish();
}

CASE(async_freed_write)
{
    hipStream_t stream = new_stream();
    int *p = stream_ordered(100, stream);
    write_one(p, 0, stream);
    OK(hipFreeAsync(p, stream)); // @async_freed_write_freed
    if (bug)
        write_one(p, 0, stream);
    else
        idle<<<1, 1, 0, stream>>>(p), write_one(stream_ordered(100, stream), 0, stream);
    finish();
}

CASE(not_waited_for) { write_one(ints(), 99 + bug); }

// Both buffers are whole pages, so the importer's redzone is the exporter's.
CASE(import_over)
{
    hsa_amd_ipc_memory_t handle;
    void *import;
    start_hsa();
    OK(hsa_amd_ipc_memory_create(on_device(4096), 4096, &handle));
    OK(hsa_amd_ipc_memory_attach(&handle, 4096, 1, &gpu, &import));
    read_one((int *)import, 1023 + bug), finish();
}

static int *pool_piece(size_t offset)
{
    char *pool = ints<char>(4096);
    hsasan_pool_create(pool, 4096);
    hsasan_pool_alloc(pool + offset, 400); // @piece
    return (int *)(pool + offset);
}

CASE(pool_over) { write_one(pool_piece(512), 99 + bug), finish(); }

CASE(pool_freed)
{
    int *p = pool_piece(0);
    write_one(p, 0);
    hsasan_pool_free(p); // @pool_freed_freed
    if (bug)
        write_one(p, 0);
    finish();
}

CASE(pool_double_free)
{
    int *p = pool_piece(0);
    for (int i = 0; i <= bug; i++)
        hsasan_pool_free(p); // @pool_double_free
}

CASE(free_in_kernel)
{
    start_hsa();
    volatile int *go = flag();
    char *p = on_device(400);
    hold<<<1, 1>>>((int *)p, go); // @free_in_kernel_launched
    OK(hsa_amd_memory_pool_free(on_device(400)));
    if (!bug)
        *go = 1, finish();
    OK(hsa_amd_memory_pool_free(p)); // @free_in_kernel
    *go = 1;
}

__global__ void before(int *p) { p[0] = 1; }
__global__ void after(int *p, volatile int *go) { p[1] = 1, *go = 2; }
CASE(one_of_three)
{
    int *p = ints();
    volatile int *go = flag();
    hold<<<1, 1>>>(nullptr, go);
    before<<<1, 1>>>(p);
    write_one(p, 99 + bug);
    after<<<1, 1>>>(p, go);
    *go = 1;
    while (*go != 2) // a wait that timed out between the kernels would tell them apart
        usleep(100);
    finish();
}

// More launches than a queue holds, which must still run in order.
__global__ void step(int *count, int expected) { if (threadIdx.x == 0) *count += *count == expected; }
CASE(flood)
{
    const int launches = 2000;
    int *count = ints(1), found;
    OK(hipMemset(count, 0, sizeof *count));
    for (int i = 0; i < launches; i++)
        step<<<1, 256>>>(count, i);
    OK(hipMemcpy(&found, count, sizeof found, hipMemcpyDeviceToHost));
    CHECK(found == launches);
}

int main(int argc, char **argv) { return run_cases(argc, argv); }
