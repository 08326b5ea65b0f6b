// Finds the runtime as libgomp does. With no argument it only asks whether HSA is there.
#define _GNU_SOURCE
#include <dlfcn.h>

static void *runtime;
#define HSA(function) ((__typeof__(&function))dlsym(runtime, #function))

#include "work.h"

int main(int argc, char **argv) {
  if (argc < 2) {
    runtime = RTLD_DEFAULT;
    puts(HSA(hsa_init) && HSA(hsa_init)() == HSA_STATUS_SUCCESS ? "present" : "absent");
    return 0;
  }
  for (int round = 0; round < 2; round++) {
    EXPECT((runtime = dlopen(argv[1], RTLD_LAZY | RTLD_LOCAL)));
    work();
    if (argc > 2) dlclose(runtime);
  }
}
