// Races, divergent barriers and misaligned atomics, and the synchronisation that must stay silent.
#include <hip/hip_runtime.h>

#include <hip/hip_cooperative_groups.h>
#include <vector>

#include "cases.h"

constexpr int groups = 16, width = 256, items = groups * width;

static int *numbers()
{
    std::vector<int> values(items);
    for (int i = 0; i < items; i++)
        values[i] = i * i % 1001 + 1;
    int *buffer;
    OK(hipMalloc(&buffer, items * sizeof(int))); // @numbers
    OK(hipMemcpy(buffer, values.data(), items * sizeof(int), hipMemcpyHostToDevice));
    return buffer;
}

static int *zeros()
{
    int *buffer;
    OK(hipMalloc(&buffer, items * sizeof(int))); // @zeros
    OK(hipMemset(buffer, 0, items * sizeof(int)));
    return buffer;
}

// Returns the first element of the output.
static int launch(void (*kernel)(int *, int *, bool))
{
    int *in = numbers(), *out = zeros(), first;
    kernel<<<groups, width>>>(in, out, bug); // @launch
    OK(hipMemcpy(&first, out, sizeof first, hipMemcpyDeviceToHost));
    return first;
}

#define KERNEL(name) __global__ void name(int *in, int *out, bool bug)
#define IDS [[maybe_unused]] int t = threadIdx.x, g = blockIdx.x, i = g * width + t

__device__ void put(int *slots, int at, int value) { slots[at] = value; } // @put

KERNEL(reverse)
{
    IDS;
    __shared__ int slots[width];
    put(slots, t, in[i]); // @calls_put
    if (!bug)
        __syncthreads();
    out[i] = slots[t ^ 64]; // @reverse
}
CASE(reverse) { launch(reverse); }

KERNEL(reduce)
{
    IDS;
    __shared__ int partial[width];
    partial[t] = in[i];
    __syncthreads();
    for (int half = width / 2; half > 0; half /= 2) {
        if (t < half)
            partial[t] += partial[t + half]; // @reduce
        if (!bug)
            __syncthreads();
    }
    if (t == 0)
        out[g] = partial[0];
}
CASE(reduce) { launch(reduce), launch(reduce); }

__device__ int visits;

KERNEL(counter)
{
    if (threadIdx.x == 0 && bug)
        visits += in[blockIdx.x]; // @counter
    else
        atomicAdd(out, 1);
}
CASE(counter) { launch(counter); }

KERNEL(smooth)
{
    IDS;
    int next = in[(i + 1) % items]; // @smooth_read
    __syncthreads();
    (bug ? in : out)[i] = next; // @smooth
}
CASE(smooth) { launch(smooth); }

KERNEL(clear)
{
    if (bug && blockIdx.x == groups - 1)
        out[threadIdx.x] = 0; // @clear
    __syncthreads();
    atomicAdd(&out[threadIdx.x], 1); // @clear_add
}
CASE(clear) { launch(clear); }

KERNEL(two_barriers)
{
    IDS;
    __shared__ int slots[width];
    if ((bug ? t : g) < 128) {
        slots[t] = in[i];
        __syncthreads(); // @first_barrier
        out[i] = slots[t ^ 1];
    } else {
        out[i] = 1;
        __syncthreads(); // @two_barriers
        slots[t] = 2;
    }
}
CASE(two_barriers) { launch(two_barriers); }

KERNEL(skipped_barrier)
{
    IDS;
    __shared__ int slots[width];
    slots[t] = in[i];
    if (t % 2 == 0 || !bug)
        __syncthreads(); // @skipped_barrier
    out[i] = slots[width - 1 - t]; // @after_skipping
}
CASE(skipped_barrier) { launch(skipped_barrier); }

KERNEL(ended_writer)
{
    IDS;
    __shared__ int slots[width];
    slots[t] = in[i]; // @written_and_ended
    if (t >= 100 && bug)
        return;
    __syncthreads(); // @ended_writer
    out[i] = slots[width - 1 - t];
}
CASE(ended_writer) { launch(ended_writer); }

// Only the source shows that these loads and stores are atomic.
KERNEL(any_will_do)
{
    IDS;
    __shared__ int some;
    __hip_atomic_store(&some, in[i], __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    int seen = __hip_atomic_load(&some, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    __atomic_store_n(&out[1], seen, __ATOMIC_RELAXED);
    if (bug && t == 0)
        out[1] = in[i] + 5000; // @any_will_do
}
CASE(any_will_do) { launch(any_will_do); }

KERNEL(misaligned) { atomicAdd((int *)((char *)out + (bug ? 2 : 4)), 1); } // @misaligned
CASE(misaligned) { launch(misaligned); }

KERNEL(misaligned_lds)
{
    __shared__ unsigned long long wide[4];
    if (threadIdx.x < 4)
        wide[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd((unsigned long long *)((int *)wide + (bug ? 1 : 2)), 1ull); // @misaligned_lds
    __syncthreads();
    atomicAdd(out, (int)wide[1]);
}
CASE(misaligned_lds) { launch(misaligned_lds); }

KERNEL(locked)
{
    if (threadIdx.x % warpSize != 0)
        return;
    while (atomicCAS(&out[1], 0, 1) != 0) {}
    __threadfence();
    out[0] += warpSize;
    __threadfence();
    atomicExch(&out[1], 0);
}

KERNEL(last_group_sums)
{
    IDS;
    __shared__ bool last;
    if (t == 0) {
        out[2 + g] = width;
        __threadfence();
        last = atomicInc((unsigned *)&out[1], groups) == groups - 1;
    }
    __syncthreads();
    if (last && t < groups)
        atomicAdd(out, out[2 + t]);
}

KERNEL(float_sum) { atomicAdd((float *)&out[1], 1.f), atomicAdd(out, 1); }

KERNEL(rotate)
{
    IDS;
    in[i] = 1;
    cooperative_groups::this_grid().sync();
    atomicAdd(out, in[(i + width) % (gridDim.x * width)]);
}

KERNEL(print)
{
    if (threadIdx.x % 128 == 0 && blockIdx.x < 2)
        printf("work-item %d\n", (int)threadIdx.x);
    atomicAdd(out, 1);
}

KERNEL(allocate)
{
    if (threadIdx.x % 64 != 0)
        return;
    volatile int *mine = (int *)malloc(sizeof(int));
    *mine = 64;
    atomicAdd(out, *mine);
    free((void *)mine);
}

CASE(synchronised)
{
    for (auto kernel : {locked, last_group_sums, float_sum, print, allocate})
        CHECK(launch(kernel) == items);
    int *in = numbers(), *out = zeros(), sum;
    bool unused = false;
    void *arguments[] = {&in, &out, &unused};
    OK(hipLaunchCooperativeKernel((void *)rotate, dim3(4), dim3(width), arguments, 0, nullptr));
    OK(hipMemcpy(&sum, out, sizeof sum, hipMemcpyDeviceToHost));
    CHECK(sum == 4 * width);
}

int main(int argc, char **argv) { return run_cases(argc, argv); }
