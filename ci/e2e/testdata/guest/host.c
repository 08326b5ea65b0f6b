// A program that knows nothing of HSA. It loads each library named, runs it and unloads it.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    void *library = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
    if (!library) return fprintf(stderr, "%s\n", dlerror()), 70;
    void (*work)(void) = dlsym(library, "guest_work");
    if (work) work();
    dlclose(library);
  }
}
