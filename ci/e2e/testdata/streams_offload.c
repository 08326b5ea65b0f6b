/* OpenMP's asynchronous target regions. */
#include "cases.h"

enum { N = 1024 };
static int a[N], b[N];

static void produce(int *ready)
{
    /* It is still running when the next region starts. */
#pragma omp target teams distribute parallel for nowait depend(out : ready[0]) num_teams(1) thread_limit(64)
    for (int i = 0; i < N; i++) {
        unsigned value = i;
        for (int step = 0; step < (bug ? 200000 : 100); step++)
            value = value * value + step;
        a[i] = value | 1; // @store
    }
}

CASE(depend)
{
    int tokens[2];
#pragma omp target data map(tofrom : a, b)
    for (int round = 0; round < (bug ? 1 : 8); round++) {
        produce(tokens);
#pragma omp target teams distribute parallel for nowait depend(in : tokens[bug])
        for (int i = 0; i < N; i++)
            b[i] = a[i]; // @load
#pragma omp taskwait
    }
    CHECK(bug || !memcmp(a, b, sizeof a));
}

CASE(halves)
{
    for (int round = 0; round < 8; round++) {
        for (int *half = a; half < a + N; half += N / 2) {
#pragma omp target enter data map(to : half[0 : N / 2]) nowait depend(out : half[0])
#pragma omp target teams distribute parallel for nowait depend(inout : half[0])
            for (int i = 0; i < N / 2; i++)
                half[i] = round;
#pragma omp target exit data map(from : half[0 : N / 2]) nowait depend(inout : half[0])
        }
#pragma omp taskwait
        CHECK(a[0] == round && a[N - 1] == round);
    }
}

int main(int argc, char **argv) { return run_cases(argc, argv); }
