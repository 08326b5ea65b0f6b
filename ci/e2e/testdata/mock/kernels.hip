// Kernels that use each part of the machine, and check their own results.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <cassert>
#include <cmath>

#include "../old_headers.h"
#include "device_array.h"

__global__ void sum_in_lds(const int *in, int *sums)
{
    __shared__ int partial[256];
    partial[threadIdx.x] = in[blockIdx.x * 256 + threadIdx.x];
    for (unsigned stride = 128; stride; stride /= 2) {
        __syncthreads();
        if (threadIdx.x < stride)
            partial[threadIdx.x] += partial[threadIdx.x + stride];
    }
    if (!threadIdx.x)
        sums[blockIdx.x] = partial[0];
}

static void barriers()
{
    DeviceArray<int> in(tabulate<int>(4 * 256, [](int i) { return i; })), sums(4);
    sum_in_lds<<<4, 256>>>(in.get(), sums.get());
    CHECK(sums.read() == tabulate<int>(4, [](int block) { return block * 65536 + 32640; }));
}

__global__ void shuffle(long long *out)
{
    int lane = threadIdx.x % 64, scan = lane, total = lane;
    for (int distance = 1; distance < 64; distance *= 2) {
        int below = __shfl_up(scan, distance);
        scan += lane >= distance ? below : 0;
        total += __shfl_xor(total, distance);
    }
    long long *mine = out + 5 * threadIdx.x;
    mine[0] = scan;
    mine[1] = total;
    mine[2] = __shfl(0.5 * lane, 63 - lane) * 2;
    mine[3] = __ballot(lane % 4 == 0);
    mine[4] = __any(lane == 9) + 2 * __all(lane < 63);
}

static void shuffles()
{
    DeviceArray<long long> out(5 * 128);
    shuffle<<<1, 128>>>(out.get());
    CHECK(out.read() == tabulate<long long>(5 * 128, [](int i) {
              int lane = i / 5 % 64;
              long long expected[] = {lane * (lane + 1) / 2, 2016, 63 - lane, 0x1111111111111111, 1};
              return expected[i % 5];
          }));
}

struct Counters {
    int sum, most, least, swapped, in_lds;
    unsigned bits, wrapped;
    unsigned long long wide;
    float single;
    double twice;
};

__global__ void count(Counters *c)
{
    __shared__ int local;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (!threadIdx.x)
        local = 0;
    __syncthreads();
    atomicAdd(&local, 2);
    atomicAdd(&c->sum, i);
    atomicMax(&c->most, i);
    atomicMin(&c->least, -i);
    atomicOr(&c->bits, 1u << i % 32);
    __builtin_amdgcn_atomic_inc32(&c->wrapped, 99, __ATOMIC_RELAXED, "agent");
    atomicAdd(&c->wide, 1ull << 32);
    if (i % 16 == 0) {
        atomicAdd(&c->single, 0.5f);
        atomicAdd(&c->twice, 0.25);
        for (int seen = 0, old; (old = atomicCAS(&c->swapped, seen, seen + 3)) != seen;)
            seen = old;
    }
    __syncthreads();
    if (!threadIdx.x)
        atomicAdd(&c->in_lds, local);
}

static void atomics()
{
    DeviceArray<Counters> counters(1);
    count<<<8, 128>>>(counters.get());
    Counters c = counters.read()[0];
    CHECK(c.sum == 1023 * 512 && c.most == 1023 && c.least == -1023 && c.bits == ~0u && c.wrapped == 24);
    CHECK(c.wide == 1024ull << 32 && c.single == 32 && c.twice == 16 && c.swapped == 192 && c.in_lds == 2048);
}

enum { FUNCTIONS = 12 };

template <typename T> __host__ __device__ void evaluate(T x, T *y)
{
    using std::atan2, std::cos, std::erf, std::exp, std::floor, std::fmod, std::log, std::pow, std::sin, std::sqrt, std::tanh;
    y[0] = sin(x), y[1] = cos(x * 100), y[2] = exp(x), y[3] = log(x), y[4] = sqrt(x), y[5] = pow(x, T(1.5));
    y[6] = atan2(x, T(2)), y[7] = tanh(x), y[8] = erf(x), y[9] = T(1) / x, y[10] = fmod(x, T(0.75)), y[11] = floor(x);
}

template <typename T> __global__ void evaluate_all(const T *x, T *y) { evaluate(x[threadIdx.x], y + FUNCTIONS * threadIdx.x); }

template <typename T> static void check_functions(T tolerance)
{
    auto x = tabulate<T>(64, [](int i) { return T(0.125) + T(0.375) * i; });
    DeviceArray<T> in(x), out(64 * FUNCTIONS);
    evaluate_all<<<1, 64>>>(in.get(), out.get());
    auto y = out.read();
    for (int i = 0; i < 64; i++) {
        T expected[FUNCTIONS];
        evaluate(x[i], expected);
        for (int f = 0; f < FUNCTIONS; f++)
            CHECK(std::abs(y[FUNCTIONS * i + f] - expected[f]) <= tolerance * std::abs(expected[f]));
    }
}

static void maths()
{
    check_functions<float>(1e-6f);
    check_functions<double>(2e-15);
}

__global__ void half_precision(const float *in, float *out)
{
    __half x = __float2half(in[threadIdx.x]);
    __half2 pair = __hfma2(__halves2half2(x, __hneg(x)), __float2half2_rn(2), __float2half2_rn(0.5f));
    out[3 * threadIdx.x] = __half2float(__hadd(__hmul(x, x), __float2half(1)));
    out[3 * threadIdx.x + 1] = __low2float(pair);
    out[3 * threadIdx.x + 2] = __high2float(pair);
}

static void halves()
{
    DeviceArray<float> in(tabulate<float>(40, [](int i) { return i / 2.f; })), out(3 * 40);
    half_precision<<<1, 40>>>(in.get(), out.get());
    CHECK(out.read() == tabulate<float>(3 * 40, [](int i) {
              float x = i / 3 / 2.f, expected[] = {x * x + 1, 2 * x + 0.5f, 0.5f - 2 * x};
              return expected[i % 3];
          }));
}

__global__ void reverse(short *values, int count)
{
    extern __shared__ short staged[];
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        staged[i] = values[i];
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        values[i] = staged[count - 1 - i];
}

static void dynamic_lds()
{
    DeviceArray<short> values(tabulate<short>(1001, [](int i) { return i; }));
    reverse<<<1, 192, values.bytes()>>>(values.get(), 1001);
    CHECK(values.read() == tabulate<short>(1001, [](int i) { return 1000 - i; }));
}

__global__ void number_items(int *out)
{
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    int item = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    int i = block * blockDim.x * blockDim.y * blockDim.z + item;
    out[i] = i + 1;
}

// A workgroup of 105 work-items ends in a partial wave.
static void partial_waves()
{
    DeviceArray<int> out(12 * 105);
    number_items<<<dim3(2, 3, 2), dim3(7, 5, 3)>>>(out.get());
    CHECK(out.read() == tabulate<int>(12 * 105, [](int i) { return i + 1; }));
}

__constant__ int weights[4];
__device__ int offsets[4] = {10, 20, 30, 40}, weighted[4];

__global__ void use_globals() { weighted[threadIdx.x] = weights[threadIdx.x] * offsets[threadIdx.x]; }

static void globals()
{
    int values[] = {1, 2, 3, 4};
    OK(hipMemcpyToSymbol(HIP_SYMBOL(weights), values, sizeof values));
    use_globals<<<1, 4>>>();
    OK(hipMemcpyFromSymbol(values, HIP_SYMBOL(weighted), sizeof values));
    CHECK(values[0] == 10 && values[1] == 40 && values[2] == 90 && values[3] == 160);
}

__host__ __device__ __attribute__((noinline)) int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__host__ __device__ __attribute__((noinline)) int through_private_array(int n)
{
    volatile int squares[16];
    for (int i = 0; i < 16; i++)
        squares[i] = i * i;
    return squares[n % 16];
}

__global__ void call(int *out)
{
    int (*volatile function)(int) = threadIdx.x % 2 ? fibonacci : through_private_array;
    out[threadIdx.x] = function(threadIdx.x % 8);
}

static void calls()
{
    DeviceArray<int> out(70);
    call<<<1, 70>>>(out.get());
    CHECK(out.read() == tabulate<int>(70, [](int i) { return i % 2 ? fibonacci(i % 8) : through_private_array(i % 8); }));
}

// Each wave waits for the one after it, so the first to start must let the others run.
__global__ void pass_baton(int *baton, int *order)
{
    int turn = gridDim.x * 2 - 1 - (blockIdx.x * 2 + threadIdx.x / 64);
    if (threadIdx.x % 64)
        return;
    while (atomicAdd(baton, 0) != turn)
        ;
    order[turn] = blockIdx.x;
    __threadfence();
    atomicAdd(baton, 1);
}

static void spinning_waves()
{
    DeviceArray<int> baton(1), order(12);
    pass_baton<<<6, 128>>>(baton.get(), order.get());
    CHECK(order.read() == tabulate<int>(12, [](int turn) { return 5 - turn / 2; }));
}

__global__ void speak(double value)
{
    if (threadIdx.x == 65)
        printf("%s %d of block %u has %.2f\n", "thread", (int)threadIdx.x, (unsigned)blockIdx.x, value);
}

static void printing()
{
    speak<<<2, 128>>>(1.25);
    OK(hipDeviceSynchronize());
}

__global__ void insist(int limit) { assert(threadIdx.x < limit); }

static void true_assertion()
{
    insist<<<1, 4>>>(4);
    OK(hipDeviceSynchronize());
}

static void false_assertion()
{
    insist<<<1, 4>>>(3);
    OK(hipDeviceSynchronize());
}

__global__ void use_heap(int *out)
{
    int count = 1 + threadIdx.x, *volatile values = (int *)malloc(count * sizeof(int));
    for (int i = 0; i < count; i++)
        values[i] = i;
    for (int i = 0; i < count; i++)
        out[threadIdx.x] += values[i];
    free(values);
}

static void device_malloc()
{
    DeviceArray<int> out(8);
    use_heap<<<1, 8>>>(out.get());
    CHECK(out.read() == tabulate<int>(8, [](int i) { return i * (i + 1) / 2; }));
}

int main(int, char **argv)
{
    const test_case cases[] = {
        CASE(barriers), CASE(shuffles), CASE(atomics), CASE(maths), CASE(halves), CASE(dynamic_lds),
        CASE(partial_waves), CASE(globals), CASE(calls), CASE(spinning_waves), CASE(printing),
        CASE(true_assertion), CASE(false_assertion), CASE(device_malloc),
    };
    return RUN_CASES(cases, argv);
}
