/* A library that starts HIP from its constructor, with a call that hsasan does not intercept,
 * and first prints what HIP is about to find in the environment. */
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <string.h>

extern char **environ;

__attribute__((constructor)) static void start(void)
{
    for (char **entry = environ; *entry; entry++)
        if (!strncmp(*entry, "DEBUG_HIP_", 10))
            printf("HIP finds %s\n", *entry);
    int count = 0;
    if (hipGetDeviceCount(&count) == hipSuccess)
        printf("%d GPU\n", count);
}

/* Copies one byte too many out of a stream-ordered buffer. */
int overrun(void)
{
    char host[401];
    void *buffer;
    hipStream_t stream;
    return hipStreamCreate(&stream) || hipMallocAsync(&buffer, sizeof host - 1, stream) || // @buffer
           hipMemcpy(host, buffer, sizeof host, hipMemcpyDeviceToHost); // @copy
}
