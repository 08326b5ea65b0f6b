#include "cases.h"

// The array is only allocated on the device, where it was meant to be copied there.
CASE(allocated)
{
    double a[1000], sum = 0;
    for (int i = 0; i < 1000; i++)
        a[i] = 1;
#pragma omp target data map(alloc : a)
    {
#pragma omp target update to(a) if (!bug)
#pragma omp target teams distribute parallel for reduction(+ : sum)
        for (int i = 0; i < 1000; i++)
            sum += a[i]; // @summed
    }
    CHECK(sum == 1000 || bug);
}

int main(int argc, char **argv) { return run_cases(argc, argv); }
