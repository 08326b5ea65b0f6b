// A library with a kernel and a variable. -DSECOND gives them other names, for a second copy.
#include <hip/hip_runtime.h>

#ifdef SECOND
#define NAME(name) second_##name
#else
#define NAME(name) name
#endif

__device__ int NAME(answer) = 42;

static __global__ void fetch_answer(int *result) { *result = NAME(answer); }

extern "C" const void *NAME(kernel)() { return reinterpret_cast<const void *>(fetch_answer); }
