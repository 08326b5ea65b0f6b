// Does what its arguments say, in order, so that tests of the output can choose their findings.
// "overflow@2" is done by MPI rank 2 only.
#include <hsa/hsa.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

enum { SIZE = 100 };
static hsa_region_t region;
static char host[SIZE + 1];

static void must(hsa_status_t status) {
    if (status != HSA_STATUS_SUCCESS && status != HSA_STATUS_INFO_BREAK) {
        fprintf(stderr, "HSA status %#x\n", status);
        exit(99);
    }
}

static hsa_status_t choose_region(hsa_region_t candidate, void *unused) {
    hsa_region_segment_t segment;
    must(hsa_region_get_info(candidate, HSA_REGION_INFO_SEGMENT, &segment));
    region = candidate;
    return segment == HSA_REGION_SEGMENT_GLOBAL ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

static hsa_status_t choose_agent(hsa_agent_t agent, void *unused) {
    return hsa_agent_iterate_regions(agent, choose_region, NULL);
}

static __attribute__((noinline)) void *make_buffer(void) {
    void *buffer;
    must(hsa_memory_allocate(region, SIZE, &buffer)); // @allocate
    return buffer;
}

static inline __attribute__((always_inline)) void copy_in(void *buffer, size_t size) {
    hsa_memory_copy(buffer, host, size); // @copy
}

static __attribute__((noinline)) void upload(size_t size) {
    void *buffer = make_buffer();
    copy_in(buffer, size); // @inlined
    must(hsa_memory_free(buffer));
}

static __attribute__((noinline)) void release_twice(void) {
    void *buffer = make_buffer();
    must(hsa_memory_free(buffer));
    hsa_memory_free(buffer); // @again
    host[0]++;
}

static void act(const char *action) {
    if (!strcmp(action, "clean")) upload(SIZE);
    else if (!strcmp(action, "overflow")) upload(SIZE + 1);
    else if (!strcmp(action, "double-free")) release_twice();
    else if (!strcmp(action, "leak")) make_buffer();
    else if (!strcmp(action, "kill")) raise(SIGKILL);
    else if (!strcmp(action, "chdir")) must(chdir("/"));
    else if (!strncmp(action, "unlink=", 7)) must(unlink(action + 7));
    else exit(98);
}

int main(int argc, char **argv) {
    int rank = 0;
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
    must(hsa_init());
    must(hsa_iterate_agents(choose_agent, NULL));
    for (int i = 1; i < argc; i++) {
        char *action = strtok(argv[i], "@"), *only = strtok(NULL, "");
        if (!only || atoi(only) == rank) act(action);
    }
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    puts("done");
    return 0;
}
