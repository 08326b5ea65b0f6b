// Loads the GPU libraries that $FIRST and $SECOND name, and launches their kernels.
#define _GNU_SOURCE
#include <hip/hip_runtime_api.h>
#include <dlfcn.h>
#include <sys/wait.h>

#include "../guest/expect.h"

static const void *load(const char *variable, void **library) {
  EXPECT((*library = dlopen(getenv(variable), RTLD_NOW | RTLD_LOCAL)));
  const void *(*kernel)(void) = dlsym(*library, "kernel") ?: dlsym(*library, "second_kernel");
  return kernel();
}

static void use_thread_locals(hipStream_t stream, hipError_t status, void *unused) { (void)hipGetLastError(); }

static void launch(const void *kernel) {
  int *result, answer = 0;
  const dim3 one = {1, 1, 1};
  EXPECT(hipMalloc((void **)&result, sizeof *result) == hipSuccess);
  EXPECT(hipLaunchKernel(kernel, one, one, (void *[]){&result}, 0, NULL) == hipSuccess); // @launch
  EXPECT(hipMemcpy(&answer, result, sizeof answer, hipMemcpyDeviceToHost) == hipSuccess && answer == 42);
  EXPECT(hipFree(result) == hipSuccess);
  // HIP 6.3.3 can deadlock in dlclose, which holds the loader's lock, while its event thread first uses a thread_local.
  EXPECT(hipStreamAddCallback(NULL, use_thread_locals, NULL, 0) == hipSuccess && hipDeviceSynchronize() == hipSuccess);
}

static void launch_after_unload(void) {
  void *library;
  const void *kernel = load("FIRST", &library);
  launch(kernel);
  dlclose(library);
  launch(kernel);
}

// The two libraries have the same layout, so each takes over the other's addresses.
static void cycles(void) {
  for (int i = 0; i < 6; i++) {
    void *library;
    launch(load(i / 2 % 2 ? "SECOND" : "FIRST", &library));
    dlclose(library); // @unload
  }
}

static void unload_another(void) {
  void *kept, *dropped;
  const void *kernel = load("FIRST", &kept);
  load("SECOND", &dropped);
  dlclose(dropped);
  launch(kernel);
}

static void fork_after_registration(void) {
  void *library;
  const void *kernel = load("FIRST", &library);
  printf("%d thread\n", count_threads());
  fflush(stdout);
  if (fork() == 0) {
    launch(kernel);
    dlclose(library);
    launch(kernel);
  }
  int status;
  wait(&status);
  exit(WEXITSTATUS(status));
}

static void only_load(void) {
  EXPECT(dlopen(getenv("FIRST"), RTLD_NOW));
  printf("%d thread\n", count_threads());
}

MAIN(CASE(launch_after_unload), CASE(cycles), CASE(unload_another), CASE(fork_after_registration), CASE(only_load))
