/* Sends an mlocked array to an OpenMP device again and again. */
#include <sys/mman.h>

enum { COUNT = 1 << 19, COPIES = 10 };

int main(void)
{
    int *data = mmap(0, COUNT * sizeof *data, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), last = 0;
    if (mlock(data, COUNT * sizeof *data) != 0)
        return 2;
#pragma omp target enter data map(alloc : data[0 : COUNT])
    for (int i = 1; i <= COPIES; i++) {
        data[COUNT - 1] = i;
#pragma omp target update to(data[0 : COUNT]) // @update
    }
    data[COUNT - 1] = 0;
#pragma omp target map(from : last)
    last = data[COUNT - 1];
    return last != COPIES;
}
