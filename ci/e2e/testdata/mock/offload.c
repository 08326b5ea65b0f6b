/* OpenMP target regions, for LLVM and for GCC. */
#include <omp.h>

#include "cases.h"

enum { N = 1000 };

static int *counting(void)
{
    int *values = malloc(N * sizeof *values);
    for (int i = 0; i < N; i++)
        values[i] = i;
    return values;
}

static void on_device(void)
{
    int on_host = 1;
#pragma omp target map(from : on_host)
    on_host = omp_is_initial_device();
    CHECK(!on_host);
}

static void combined(void)
{
    int *x = counting(), *y = counting();
#pragma omp target teams distribute parallel for map(to : x[0 : N]) map(tofrom : y[0 : N])
    for (int i = 0; i < N; i++)
        y[i] += 2 * x[i];
    for (int i = 0; i < N; i++)
        CHECK(y[i] == 3 * i);
    free(x), free(y);
}

static void reduction(void)
{
    int *x = counting();
    double sum = 0;
#if __clang_major__ == 21 /* with -g, its linker crashes on a reduction across teams */
#pragma omp target map(to : x[0 : N]) map(tofrom : sum)
#else
#pragma omp target teams distribute parallel for map(to : x[0 : N]) map(tofrom : sum) reduction(+ : sum)
#endif
    for (int i = 0; i < N; i++)
        sum += x[i] / 2.0;
    CHECK(sum == N * (N - 1) / 4.0);
    free(x);
}

#pragma omp declare target
int scale = 1;
static int scaled(int value) { return scale * value; }
#pragma omp end declare target

/* Serial code around a parallel region keeps a team's other threads waiting for work. */
static void nested(void)
{
    int *x = counting(), total = 0;
    scale = 3;
#pragma omp target update to(scale)
#pragma omp target data map(tofrom : x[0 : N])
    {
#pragma omp target teams distribute num_teams(2) map(tofrom : total)
        for (int row = 0; row < 10; row++) {
            int first = row * 100;
#pragma omp parallel for
            for (int i = first; i < first + 100; i++)
                x[i] = scaled(x[i]);
#pragma omp atomic
            total += x[first];
        }
    }
    CHECK(total == 3 * 4500 && x[N - 1] == 3 * (N - 1));
    free(x);
}

static void device_memory(void)
{
    int *x = counting(), gpu = omp_get_default_device(), host = omp_get_initial_device();
    int *there = omp_target_alloc(N * sizeof *x, gpu);
    OK(omp_target_memcpy(there, x, N * sizeof *x, 0, 0, gpu, host));
#pragma omp target parallel for is_device_ptr(there) nowait
    for (int i = 0; i < N; i++)
        there[i]++;
#pragma omp taskwait
    OK(omp_target_memcpy(x, there, N * sizeof *x, 0, 0, host, gpu));
    omp_target_free(there, gpu);
    CHECK(x[0] == 1 && x[N - 1] == N);
    free(x);
}

static void printing(void)
{
#ifndef __clang__ /* Debian's LLVM has no C library for the device */
    int answer = 42;
#pragma omp target
    printf("the device says %d\n", answer);
#endif
}

static void double_mapped(int mapped)
{
    int *x = counting();
#pragma omp target teams distribute parallel for map(tofrom : x[0 : mapped]) // @short-launch
    for (int i = 0; i < N; i++)
        x[i] *= 2; // @short-access
    CHECK(x[N - 1] == 2 * (N - 1));
    free(x);
}

static void full_map(void) { double_mapped(N); }

static void short_map(void) { double_mapped(N - 1); }

/* Both arrays are in one clause list, and the overrun is by one byte. */
static void copy_mapped(int mapped)
{
    char *from = calloc(N, 1), *to = calloc(N, 1);
    from[N - 1] = 5;
#pragma omp target data map(from : to[0 : mapped]) map(to : from[0 : N])
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++)
        to[i] = from[i]; // @data-access
    CHECK(to[N - 1] == 5);
    free(from), free(to);
}

static void full_data_map(void) { copy_mapped(N); }

static void short_data_map(void) { copy_mapped(N - 1); }

static void increment_entered(int mapped)
{
    int *x = counting();
#pragma omp target enter data map(to : x[0 : mapped])
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++)
        x[i]++; // @entered-access
#pragma omp target exit data map(from : x[0 : mapped])
    CHECK(x[N - 1] == N && !omp_target_is_present(x, omp_get_default_device()));
    free(x);
}

static void full_enter(void) { increment_entered(N); }

static void short_enter(void) { increment_entered(N - 1); }

static void map_kinds(void)
{
    struct {
        int unmapped, in, out;
    } members = {1, 2, 3};
    _Alignas(256) int aligned[2] = {4, 5};
    int implicit[2] = {6, 7}, kept = 8, refreshed = 9, on_host = 0, *x = counting();
#pragma omp target data map(to : kept, refreshed)
    {
        kept = refreshed = 10;
#pragma omp target map(to : members.in, x[10 : 5]) map(from : members.out) map(tofrom : kept, aligned) map(always, to : refreshed)
        {
            members.out = members.in + kept + refreshed + x[14];
            aligned[1] += (size_t)aligned % 256 + 1;
            implicit[0] = kept = 0;
        }
#pragma omp target if (0) map(tofrom : on_host)
        on_host = 1;
    }
    CHECK(members.unmapped == 1 && members.out == 34 && aligned[1] == 6 && implicit[0] == 0 && kept == 10 && on_host);
    free(x);
}

struct vector {
    int *values;
};

static void sum_member(int deep)
{
    struct vector v = {counting()};
    int sum = 0;
#pragma omp target data if (deep) map(to : v, v.values[0 : N])
#pragma omp target map(to : v) map(tofrom : sum)
    for (int i = 0; i < N; i++)
        sum += v.values[i]; // @shallow-access
    CHECK(sum == N * (N - 1) / 2);
    free(v.values);
}

static void deep_map(void) { sum_member(1); }

static void shallow_map(void) { sum_member(0); }

static void no_map(void)
{
    int *x = counting();
#pragma omp target
    x[1] = 0; // @unmapped-access
    free(x);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {
        CASE(on_device), CASE(combined), CASE(reduction), CASE(nested), CASE(device_memory), CASE(printing),
        CASE(map_kinds), CASE(full_map), CASE(short_map), CASE(full_data_map), CASE(short_data_map),
        CASE(full_enter), CASE(short_enter), CASE(deep_map), CASE(shallow_map), CASE(no_map),
    };
    (void)argc;
    return RUN_CASES(cases, argv);
}
