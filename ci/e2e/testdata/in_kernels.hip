// Bugs that only a look inside the kernel finds or explains.
#include "cases.h"

#include <hip/hip_runtime.h>
#include <assert.h>
#include <signal.h>
#include <unistd.h>

#include "old_headers.h"

template <typename T = int> static T *zeros(size_t count = 100)
{
    T *p;
    OK(hipMalloc(&p, count * sizeof(T))); // @buffer
    OK(hipMemset(p, 0, count * sizeof(T)));
    return p;
}

static void finish() { TRY(hipDeviceSynchronize()); }

static hipStream_t new_stream()
{
    hipStream_t stream;
    OK(hipStreamCreate(&stream));
    return stream;
}

// Long jumps

__global__ void paint_row(float *image, int row, size_t pitch) { image[row * pitch + threadIdx.x] = 7; } // @pitch
CASE(pitch)
{
    float *images[4];
    size_t pitch;
    for (auto &image : images)
        OK(hipMallocPitch((void **)&image, &pitch, 64 * sizeof(float), 64));
    paint_row<<<1, 64>>>(images[3], 40, bug ? pitch : pitch / sizeof(float)), finish();
}

__global__ void shift_left(int *to, const int *from, unsigned by) { to[threadIdx.x] = from[threadIdx.x - by]; } // @unsigned_index
CASE(unsigned_index) { shift_left<<<1, 64>>>(zeros(), zeros(70), bug), finish(); }

__global__ void write_at(int *p, long i) { p[i] = 1; } // @write_at
static void jump_to_neighbour(int *first, int *second)
{
    CHECK(labs(first - second) > 1 << 30);
    write_at<<<1, 1>>>(first, second - first), finish(); // which is legal
    write_at<<<1, 1>>>(first, bug ? 1 << 20 : 0), finish();
}

CASE(every_allocator)
{
    int *p[2][4];
    for (auto &each : p) {
        OK(hipHostMalloc(&each[0], 400));
        OK(hipMallocManaged(&each[1], 400));
        OK(hipMallocAsync((void **)&each[2], 400, new_stream()));
        void *host = aligned_alloc(4096, 4096);
        OK(hipHostRegister(host, 400, hipHostRegisterDefault));
        OK(hipHostGetDevicePointer((void **)&each[3], host, 0));
    }
    for (int i = 0; i < 4; i++)
        jump_to_neighbour(p[0][i], p[1][i]);
}

CASE(far_copy)
{
    int word;
    TRY(hipMemcpy(&word, zeros() + (bug << 20), sizeof word, hipMemcpyDeviceToHost)); // @far_copy
}

CASE(on_cpu) { printf("%d\n", *(volatile int *)zeros()); } // @on_cpu

// Kernel state

struct View {
    long size;
    double *data;
    enum Layout : unsigned char { PACKED = 200 } layout = PACKED;
};
__global__ void scale(int n, float factor, View view, const int *unused) { view.data[n] = factor; } // @state
CASE(state) { scale<<<dim3(2, 3), 8, 16>>>(47 + bug, 2.5f, View{-7, zeros<double>(50) + 2}, nullptr), finish(); }

// Neighbouring arrays

__device__ __attribute__((noinline)) int through_helper(int i)
{
    __shared__ volatile short spare[7];
    volatile int inner[12];
    for (int k = 0; k < 12 - (i < 0); k++)
        inner[k] = k;
    spare[threadIdx.x % 7] = 1;
    return inner[abs(i)] + spare[threadIdx.x % 7]; // @private_unwritten
}

__global__ void tiles(int *out, int row_shift, int count_shift, bool wait)
{
    __shared__ char flags[33];
    __shared__ float tile[8][16];
    __shared__ int counts[17];
    const int t = threadIdx.x;
    if (t < 33)
        flags[t] = 1;
    if (t < 17)
        counts[t + count_shift] = t; // @lds_padding
    tile[t / 16][t % 16] = t; // @lds_race
    if (wait)
        __syncthreads();
    const float opposite = tile[7 - t / 16 + row_shift][t % 16]; // @lds_past
    __syncthreads();
    out[t] = opposite + flags[t % 33] + counts[t % 17];
}
CASE(lds_padding) { tiles<<<1, 128>>>(zeros(128), 0, bug, true), finish(); }
CASE(lds_past) { tiles<<<1, 128>>>(zeros(128), 100 * bug, 0, true), finish(); }
CASE(lds_race) { tiles<<<1, 128>>>(zeros(128), 0, 0, !bug), finish(); }

__global__ void use_private(int *out, int i, int j)
{
    volatile int outer[20];
    outer[j] = 1; // @private_past
    if (through_helper(i) > 100)
        *out = outer[j];
}
CASE(private_unwritten) { use_private<<<1, 1>>>(zeros(), bug ? -11 : 11, 0), finish(); }
CASE(private_past) { use_private<<<1, 1>>>(zeros(), 0, bug << 20), finish(); }

__global__ void two_shared(int *out, int shift)
{
    __shared__ int first[64], second[64];
    second[threadIdx.x] = 1;
    first[threadIdx.x + shift] = 2; // @shared_neighbour
    __syncthreads();
    out[threadIdx.x] = first[63 - threadIdx.x] + second[63 - threadIdx.x];
}
CASE(shared_neighbour) { two_shared<<<1, 64>>>(zeros(), bug), finish(); }

__global__ void two_private(int *out, int n)
{
    int kept[2] = {}, where[2] = {};
    where[n % 2] = n;
    *out = where[out[1]] + kept[n]; // @private_neighbour
}
CASE(private_neighbour) { two_private<<<1, 1>>>(zeros(), 1 + bug), finish(); }

// Malloc

__global__ void make(int **table, size_t bytes) { table[threadIdx.x] = (int *)malloc(bytes); } // @malloc
__global__ void use(int **table, int i) { table[threadIdx.x][i] = i; } // @use
__global__ void release(int **table, int shift) { free(table[threadIdx.x] + shift); } // @release

// Unoptimised, the allocator needs more stack than HIP 6.3 gives. HIP 5.2 has no such limit.
extern "C" __attribute__((weak)) hipError_t hipDeviceSetLimit(hipLimit_t, size_t);

static int **made(size_t bytes)
{
    if (hipDeviceSetLimit)
        (void)hipDeviceSetLimit(hipLimit_t{}, 8192);
    int **table = zeros<int *>(3);
    make<<<1, 3>>>(table, bytes);
    return table;
}

CASE(malloc_over) { use<<<1, 3>>>(made(20), 4 + bug), finish(); }
CASE(malloc_far) { use<<<1, 1>>>(made(100), 1000 * bug), finish(); }
CASE(malloc_large) { use<<<1, 1>>>(made(5000), 1249 + bug), finish(); }
CASE(malloc_interior) { release<<<1, 1>>>(made(20), bug), finish(); }

static int **freed_if_bug()
{
    int **table = made(20);
    if (bug)
        release<<<1, 3>>>(table, 0);
    made(20);
    return table;
}
CASE(malloc_freed) { use<<<1, 3>>>(freed_if_bug(), 1), finish(); }
CASE(malloc_twice) { release<<<1, 3>>>(freed_if_bug(), 0), finish(); }

// More than the quarantine holds, in sizes of every class.
__global__ void churn(int *wrong)
{
    for (int round = 0; round < 14; round++) {
        const int size = 1 + (threadIdx.x * 49 + round * 101) % (round == 0 ? 3100 : 200);
        volatile char *p = (char *)malloc(size);
        p[0] = p[size - 1] = round;
        if (p[0] != round || (size_t)p % 16 != 0)
            atomicAdd(wrong, 1);
        free(threadIdx.x % 5 ? (void *)p : nullptr);
    }
}
CASE(malloc_churn)
{
    int *wrong = zeros(1), count;
    churn<<<2, 64>>>(wrong);
    OK(hipMemcpy(&count, wrong, sizeof count, hipMemcpyDeviceToHost));
    CHECK(count == 0);
}

// Traps

__global__ void insist(unsigned limit) { assert(threadIdx.x < limit); } // @assertion
CASE(assertion) { insist<<<1, 64>>>(64 - bug), finish(); } // @assertion_launched

__global__ void give_up(const int *p) { if (p[threadIdx.x] == 0) __builtin_trap(); } // @trap
CASE(trap) { give_up<<<1, 1>>>(zeros()), finish(); }

// Hangs

static volatile int *flag(int value)
{
    int *p;
    OK(hipHostMalloc(&p, 2 * sizeof *p)); // @flag
    p[0] = value, p[1] = 0;
    return p;
}

__global__ void await_flag(volatile int *go)
{
    if (threadIdx.x == 0) {
        go[1] = 1;
        while (!*go) // @poll
            __builtin_amdgcn_s_sleep(8);
    }
    __syncthreads(); // @barrier
}

static volatile int *start_waiting(int go)
{
    volatile int *p = flag(go);
    await_flag<<<1, 192>>>(p); // @wait_launched
    (void)hipStreamQuery(nullptr); // which submits it
    while (!p[1])
        usleep(1000);
    return p;
}

CASE(wait) { start_waiting(!bug), finish(); }
CASE(slow)
{
    volatile int *go = start_waiting(0);
    usleep(2500000);
    *go = 1, finish();
}
CASE(abandon) { start_waiting(0), printf("left it"), exit(5); }

// A destructor of the program's may wait for as long as it likes.
static struct Stopper {
    volatile int *go;
    ~Stopper()
    {
        if (go)
            *go = 1, finish(), puts("stopped it");
    }
} stopper;
CASE(stop_at_exit) { stopper.go = start_waiting(0); }

static void note_signal(int) { puts("handled"); }
CASE(signals)
{
    volatile int *go = start_waiting(0);
    struct sigaction before;
    OK(sigaction(SIGTERM, nullptr, &before));
    CHECK(before.sa_handler == SIG_DFL && signal(SIGTERM, note_signal) == SIG_DFL);
    raise(SIGTERM);
    raise(SIGQUIT);
    puts("went on");
    signal(SIGTERM, SIG_DFL);
    if (bug)
        raise(SIGTERM), puts("survived");
    *go = 1, finish();
    raise(SIGQUIT), puts("survived");
}

__global__ void find(const int *p, int wanted, long *at)
{
    long i = 0;
    while (p[i] != wanted) // @runaway
        i++;
    *at = i;
}
CASE(runaway) { find<<<1, 1>>>(zeros(), bug, zeros<long>()), finish(); }

int main(int argc, char **argv) { return run_cases(argc, argv); }
