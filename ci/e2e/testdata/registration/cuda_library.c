// A CUDA library. If $FOREIGN is set, it uses the handle that the first library left there.
#include <stdio.h>
#include <stdlib.h>

void **__cudaRegisterFatBinary(void *wrapper);
void __cudaRegisterFunction(void **, void *, char *, char *, int, void *, void *, void *, void *, void *);

__attribute__((constructor)) static void register_kernels(void) {
  void **handle = __cudaRegisterFatBinary("");
  const char *left = getenv("FOREIGN");
  char text[32];
  if (left && sscanf(left, "%p", &handle) != 1 && sprintf(text, "%p", handle)) setenv("FOREIGN", text, 1);
  __cudaRegisterFunction(handle, register_kernels, "scale", "scale", -1, 0, 0, 0, 0, (void *)0x10); // @library-kernel
  fflush(stdout);
}
