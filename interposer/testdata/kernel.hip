// The kernel that the tests launch on their fake runtime, which never runs it.
#include <hip/hip_runtime.h>

extern "C" __global__ void touch(char *p) { *p = 1; }
