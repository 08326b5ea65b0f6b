// RCCL's all-reduce between two GPUs.
#include <hip/hip_runtime_api.h>
#include <rccl/rccl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <vector>

#include "cases.h"

enum { RANKS = 2 };

// RCCL picks its protocol by the size.
static const int counts[] = {1, 1000, 300001};

struct Rank {
    int number;
    ncclComm_t communicator;
    hipStream_t stream;
    float *values, *sums;

    void prepare(int count)
    {
        std::vector<float> mine(count);
        for (int i = 0; i < count; i++)
            mine[i] = i * (number + 1) + number;
        OK(hipSetDevice(number));
        OK(hipStreamCreate(&stream));
        OK(hipMalloc(&values, count * sizeof(float)));
        OK(hipMalloc(&sums, count * sizeof(float)));
        OK(hipMemcpy(values, mine.data(), count * sizeof(float), hipMemcpyHostToDevice));
    }

    void reduce(int count) { OK(ncclAllReduce(values, sums, count, ncclFloat, ncclSum, communicator, stream)); }

    void verify(int count)
    {
        std::vector<float> found(count);
        OK(hipSetDevice(number));
        OK(hipStreamSynchronize(stream));
        OK(hipMemcpy(found.data(), sums, count * sizeof(float), hipMemcpyDeviceToHost));
        for (int i = 0; i < count; i++)
            CHECK(found[i] == 3 * i + 1);
        OK(hipFree(values) || hipFree(sums) || hipStreamDestroy(stream));
    }
};

static void reduce_each_size(std::vector<Rank> ranks)
{
    for (int count : counts) {
        for (Rank &rank : ranks)
            rank.prepare(count);
        OK(ncclGroupStart());
        for (Rank &rank : ranks)
            rank.reduce(count);
        OK(ncclGroupEnd());
        for (Rank &rank : ranks)
            rank.verify(count);
    }
    for (Rank &rank : ranks)
        OK(ncclCommDestroy(rank.communicator));
}

static void one_process()
{
    ncclComm_t communicators[RANKS];
    OK(ncclCommInitAll(communicators, RANKS, nullptr));
    reduce_each_size({{0, communicators[0]}, {1, communicators[1]}});
}

static void two_processes()
{
    int channel[2], status;
    OK(pipe(channel));
    Rank rank = {fork() == 0};
    ncclUniqueId id;
    OK(hipSetDevice(rank.number));
    if (rank.number == 0) {
        OK(ncclGetUniqueId(&id));
        CHECK(write(channel[1], &id, sizeof id) == sizeof id);
    } else {
        CHECK(read(channel[0], &id, sizeof id) == sizeof id);
    }
    OK(ncclCommInitRank(&rank.communicator, RANKS, id, rank.number));
    reduce_each_size({rank});
    if (rank.number != 0)
        exit(0);
    CHECK(wait(&status) > 0 && status == 0);
}

int main(int, char **argv)
{
    const test_case cases[] = {CASE(one_process), CASE(two_processes)};
    return RUN_CASES(cases, argv);
}
