// Stands in for CUDA's runtime. Like the real one, it follows a handle without checking it.
#include <stdio.h>
#include <stdlib.h>

void **__cudaRegisterFatBinary(void *wrapper) { return calloc(1, sizeof(void *)); }

void __cudaRegisterFunction(void **handle, void *stub, char *name, char *device_name, int limit,
                            void *thread, void *block, void *block_size, void *grid_size, void *warp_size) {
  *handle = stub;
  printf("kernel %s %d %p\n", device_name, limit, warp_size);
}

void __cudaRegisterVar(void **handle, void *variable, char *name, char *device_name, int external, size_t size) {
  *handle = variable;
  printf("variable %s %zu\n", device_name, size);
}

void __cudaRegisterManagedVar(void **handle) { *handle = NULL; }

void __cudaUnregisterFatBinary(void **handle) { *handle = NULL; }
