// streams time|growth STREAMS LAUNCHES PERIOD: small kernels on streams in turn, with a wait after each PERIOD of them, or none for 0.
// It prints the processor's nanoseconds for each launch, or the KiB that resident memory gained after the first tenth.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <vector>

#define OK(call) ((call) == hipSuccess ? (void)0 : abort())

__global__ void increment(int *p) { p[threadIdx.x]++; }

static double processor_time()
{
    timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static long resident_kib()
{
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || fscanf(file, "%*d %ld", &pages) != 1)
        abort();
    fclose(file);
    return pages * 4;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    const long slots = 1024, launches = atol(argv[3]), period = atol(argv[4]), warm = launches / 10;
    std::vector<hipStream_t> streams(atoi(argv[2]));
    for (hipStream_t &stream : streams)
        OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    int *buffer;
    OK(hipMalloc(&buffer, slots * streams.size() * 64 * sizeof(int)));
    double start = 0;
    long resident = 0;
    for (long i = 0; i < launches; i++) {
        if (i == warm)
            start = processor_time(), resident = resident_kib();
        increment<<<1, 64, 0, streams[i % streams.size()]>>>(buffer + i % (slots * streams.size()) * 64);
        if (period && (i + 1) % period == 0)
            OK(hipDeviceSynchronize());
    }
    resident = resident_kib() - resident;
    OK(hipDeviceSynchronize());
    printf("%.0f\n", strcmp(argv[1], "growth") ? (processor_time() - start) / (launches - warm) : resident);
}
