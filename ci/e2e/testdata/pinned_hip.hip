// Host memory pinned with hipHostRegister.
#include <hip/hip_runtime.h>

#include <thread>
#include <vector>

#include "cases.h"

constexpr size_t count = 250, size = count * sizeof(int);

__global__ void number(int *out) { out[threadIdx.x] = threadIdx.x; } // @kernel_past_pin
__global__ void first_of(const int *in, int *out) { *out = *in; }    // @kernel_after_unpin

static int *pin(void *host, size_t bytes)
{
    void *alias;
    OK(hipHostRegister(host, bytes, hipHostRegisterMapped));
    OK(hipHostGetDevicePointer(&alias, host, 0));
    return (int *)alias;
}

static void unpin_unless_bug(void *host)
{
    if (!bug)
        OK(hipHostUnregister(host));
}

static int *device()
{
    static int *p;
    if (!p)
        OK(hipMalloc(&p, 8 * MiB));
    return p;
}

CASE(free)
{
    void *p = malloc(size);
    pin(p, size); // @free_allocated
    unpin_unless_bug(p);
    free(p); // @free
}

CASE(delete_array)
{
    int *p = new int[count];
    pin(p, size); // @delete_array_allocated
    unpin_unless_bug(p);
    delete[] p; // @delete_array
}

CASE(vector_grows)
{
    std::vector<int> v(count);
    pin(v.data(), size); // @vector_grows_allocated
    unpin_unless_bug(v.data());
    v.resize(4 * count); // @vector_grows
    CHECK(v[0] == 0);
}

CASE(overlapping)
{
    char *p = (char *)malloc(4 * size);
    pin(p, 3 * size);
    pin(p + size, 3 * size); // @overlapping_allocated
    OK(hipMemcpy(device(), p + size, 3 * size, hipMemcpyHostToDevice));
    OK(hipHostUnregister(p));
    unpin_unless_bug(p + size);
    free(p); // @overlapping
}

CASE(copy_past_pin)
{
    std::vector<int> v(2 * count);
    pin(v.data(), size);                                                       // @copy_past_pin_allocated
    TRY(hipMemcpy(&v[1], device(), size - 4 + bug, hipMemcpyDeviceToHost)); // @copy_past_pin
    OK(hipHostUnregister(v.data()));
}

CASE(copy_past_alias)
{
    std::vector<int> v(2 * count);
    int *alias = pin(v.data(), size);                                     // @copy_past_alias_allocated
    TRY(hipMemcpyAsync(device(), alias, size + bug, hipMemcpyDefault)); // @copy_past_alias
    OK(hipHostUnregister(v.data()));
}

CASE(kernel_past_pin)
{
    std::vector<int> v(2 * count);
    int *alias = pin(v.data(), size);  // @kernel_past_pin_allocated
    number<<<1, count + bug>>>(alias); // @kernel_past_pin_launched
    OK(hipDeviceSynchronize());
    CHECK(v[count - 1] == count - 1);
    OK(hipHostUnregister(v.data()));
}

CASE(kernel_after_unpin)
{
    std::vector<int> v(count);
    int *alias = pin(v.data(), size); // @kernel_after_unpin_allocated
    if (bug)
        OK(hipHostUnregister(v.data())); // @kernel_after_unpin_freed
    first_of<<<1, 1>>>(alias, device());
    OK(hipDeviceSynchronize());
    unpin_unless_bug(v.data());
}

CASE(copy_after_unpin)
{
    std::vector<int> v(count);
    int *alias = pin(v.data(), size); // @copy_after_unpin_allocated
    if (bug)
        OK(hipHostUnregister(v.data()));                     // @copy_after_unpin_freed
    TRY(hipMemcpy(device(), alias, size, hipMemcpyDefault)); // @copy_after_unpin
    unpin_unless_bug(v.data());
}

CASE(leak)
{
    static char buffer[size];
    pin(buffer, size); // @leak
    unpin_unless_bug(buffer);
}

// The cases from here on have no bug.

// HIP pins large pageable buffers for a copy, and may keep those pins.
CASE(pageable_copies)
{
    static char other[size];
    pin(other, size);
    for (size_t bytes = MiB / 16; bytes <= 8 * MiB; bytes *= 2) {
        void *p = calloc(1, bytes);
        OK(hipMemcpy(device(), p, bytes, hipMemcpyHostToDevice));
        OK(hipMemcpyAsync(p, device(), bytes, hipMemcpyDeviceToHost));
        OK(hipDeviceSynchronize());
        free(p);
    }
    OK(hipHostUnregister(other));
}

CASE(pinned_after_copy)
{
    void *p = aligned_alloc(4096, 4 * MiB);
    for (int i = 0; i < 3; i++) {
        OK(hipMemcpy(p, device(), 4 * MiB, hipMemcpyDeviceToHost));
        int *alias = pin(p, 4 * MiB);
        number<<<1, count>>>(alias);
        OK(hipHostUnregister(p)); // waits for the kernel
        CHECK(((int *)p)[count - 1] == count - 1);
    }
    free(p);
}

// One call undoes any number of registrations at an address, and a second call fails.
CASE(repeated)
{
    void *p = malloc(size);
    pin(p, size);
    hipHostRegister(p, size, 0);
    OK(hipHostUnregister(p));
    hipHostUnregister(p);
    free(p);
}

CASE(threads)
{
    std::vector<std::thread> threads;
    int *to = device();
    for (int t = 0; t < 4; t++)
        threads.emplace_back([=] {
            for (int i = 0; i < 25; i++) {
                std::vector<int> v(count + i);
                pin(v.data(), size);
                OK(hipMemcpy(to + t * count, v.data(), size, hipMemcpyHostToDevice));
                OK(hipHostUnregister(v.data()));
            }
        });
    for (auto &thread : threads)
        thread.join();
}

CASE(reset_unpins)
{
    void *p = malloc(size);
    pin(p, size);
    OK(hipDeviceReset());
    free(p);
}

int main(int argc, char **argv) { return run_cases(argc, argv); }
