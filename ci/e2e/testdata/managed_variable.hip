// A __managed__ variable has a program to itself, since it makes HIP start before main.
#include "cases.h"

#include <hip/hip_runtime.h>

namespace app {
__managed__ int totals[10];
}

__global__ void store(int i) { app::totals[i] = 7; }

extern "C" void *address_of_totals() { return app::totals; }

CASE(kernel_over)
{
    store<<<1, 1>>>(9 + bug);
    OK(hipDeviceSynchronize());
    CHECK(bug || app::totals[9] == 7);
}

CASE(fill_over) { TRY(hipMemset(app::totals, 0, sizeof app::totals + bug)); } // @fill_over

int main(int argc, char **argv) { return run_cases(argc, argv); }
