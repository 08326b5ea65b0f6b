#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define OK(call) do { if (call) fprintf(stderr, "failed: %s\n", #call), exit(9); } while (0)

static inline double nanoseconds()
{
    timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e9 + t.tv_nsec;
}

// Prints the time of one call, from the best of some batches.
template <typename Work> static void print_best(int batches, int calls, Work work)
{
    double best = 1e18;
    for (int batch = 0; batch < batches; batch++) {
        double began = nanoseconds();
        for (int i = 0; i < calls; i++)
            work();
        double took = (nanoseconds() - began) / calls;
        best = took < best ? took : best;
    }
    printf("%.0f\n", best);
}
