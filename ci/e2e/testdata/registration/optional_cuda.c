// Registers its kernels only if a runtime happens to be loaded.
#include <stdio.h>

#define WEAK __attribute__((weak))
WEAK void **__cudaRegisterFatBinary(void *);
WEAK void **__hipRegisterFatBinary(void *);
WEAK void __cudaRegisterFunction(void **, ...), __cudaUnregisterFatBinary(void **), __hipRegisterFunction(void **, ...);

int main(void) {
  if (__cudaRegisterFatBinary) {
    void **handle = __cudaRegisterFatBinary(NULL);
    __cudaRegisterFunction(handle, main, "kernel", "kernel", -1, 0, 0, 0, 0, 0);
    __cudaUnregisterFatBinary(handle);
  }
  if (__hipRegisterFatBinary) __hipRegisterFunction(__hipRegisterFatBinary(NULL), main, "kernel", "kernel", -1, 0, 0, 0, 0, 0);
  puts("done");
}
