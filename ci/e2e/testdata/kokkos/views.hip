#include "Kokkos_StandIn.hpp"

#include "../cases.h"

CASE(before_view)
{
    float *x = Kokkos::allocate<float>("positions", 64); // @view
    Kokkos::parallel_for("shift left", 64, [x, shift = bug] __device__(int i) { // @construct
        x[i - shift] = 1; // @before_view
    });
    Kokkos::release(x);
}

CASE(copy_before_view)
{
    float *x = Kokkos::allocate<float>("halo", 64);
    TRY(hipMemset(x - bug, 0, 8)); // @copy_before_view
    Kokkos::release(x);
}

int main(int argc, char **argv)
{
    Kokkos::initialize();
    if (argc == 1) {
        Kokkos::allocate<float>("first", 100); // @first_leak
        Kokkos::allocate<float>("second", 10); // @second_leak
        return 0;
    }
    return run_cases(argc, argv);
}
