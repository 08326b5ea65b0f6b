// Makes the calls that a compiler generates, rightly and wrongly. -DCUDA makes CUDA's.
#include <stdint.h>

#include "../guest/expect.h"

#ifdef CUDA
#define API(name) __cuda##name
#else
#define API(name) __hip##name
#endif

void **API(RegisterFatBinary)(const void *wrapper);
void API(RegisterFunction)(void **handle, const void *stub, const char *name, const char *device_name, int limit,
                           void *, void *, void *, void *, void *last);
void API(RegisterVar)(void **handle, void *variable, const char *name, const char *device_name, int, size_t size, int, int);
void API(RegisterManagedVar)(void **handle, void *slot, void *value, const char *name, size_t size, unsigned alignment);
void API(UnregisterFatBinary)(void **handle);

static struct __attribute__((packed, aligned(4096))) {
  char magic[24];
  uint64_t count, offset, size, id_length;
  char id[26];
} bundle = {"__CLANG_OFFLOAD_BUNDLE__", 1, 0, 0, 26, "host-x86_64-unknown-linux-"};

static struct {
  uint32_t magic, version;
  const void *bundle, *unused;
} wrapper = {0x48495046, 1, &bundle};

static int variable;

static void **register_bundle(const void *address) {
  return API(RegisterFatBinary)(address); // @bundle
}

static void register_kernel(void **handle) {
  API(RegisterFunction)(handle, register_kernel, "_Z5saxpyPf", "_Z5saxpyPf", -1, 0, 0, 0, 0, NULL); // @kernel
  puts("returned");
}

static void register_variable(void **handle) {
  API(RegisterVar)(handle, &variable, "counter", "counter", 0, sizeof variable, 0, 0); // @variable
  puts("returned");
}

static void unregister(void **handle) {
  API(UnregisterFatBinary)(handle); // @unregister
  puts("returned");
}

static void **unregistered(void) {
  void **handle = register_bundle(&wrapper);
  unregister(handle);
  return handle;
}

static void correct(void) {
  void **handle = register_bundle(&wrapper);
  register_kernel(handle);
  register_variable(handle);
  unregister(handle);
}

// Two libraries that share a bundle get the same handle from HIP, and each gives it back.
static void shared_bundle(void) {
  void **first = register_bundle(&wrapper), **second = register_bundle(&wrapper);
  unregister(first);
  unregister(second);
}

static void bundle_on_the_heap(void) {
  wrapper.bundle = memcpy(malloc(sizeof bundle), &bundle, sizeof bundle);
  correct();
}

static void null_kernel(void) { register_kernel(NULL); }
static void null_variable(void) { register_variable(NULL); }
static void null_managed(void) { API(RegisterManagedVar)(NULL, &wrapper.unused, &variable, "shared", 4, 4), puts("returned"); }
static void null_unregister(void) { unregister(NULL); }
static void unknown_kernel(void) { register_bundle(&wrapper), register_kernel((void **)&wrapper); }
static void stale_kernel(void) { register_kernel(unregistered()); }
static void stale_unregister(void) { unregister(unregistered()); }

#ifndef CUDA
int hipLaunchKernel(const void *stub, ...);
#else
#define hipLaunchKernel(stub) (void)(stub)
#endif

// As a static destructor can, while the program is still loaded.
static void late_launch(void) {
  correct();
  hipLaunchKernel(register_kernel); // @late-launch
}

static void null_wrapper(void) { register_bundle(NULL); }
static void wild_wrapper(void) { register_bundle((void *)0x1000); }
static void wrapper_magic(void) { wrapper.magic = 0x466243b1, correct(); }
static void wrapper_version(void) { wrapper.version = 9, correct(); }
static void null_bundle(void) { wrapper.bundle = NULL, correct(); }
static void bundle_magic(void) { bundle.magic[3] = 0, correct(); }
static void bundle_count(void) { bundle.count = 1ull << 40, correct(); }
static void bundle_id(void) { bundle.id_length = -1, correct(); }
static void bundle_entry(void) { bundle.size = 1ull << 32, correct(); }
static void compressed_size(void) { memcpy(&bundle, "CCOB\2\0\1\0\0\0\0\x7f", 12), correct(); }

MAIN(CASE(correct), CASE(shared_bundle), CASE(bundle_on_the_heap), CASE(null_kernel), CASE(null_variable),
     CASE(null_managed), CASE(null_unregister), CASE(unknown_kernel), CASE(stale_kernel), CASE(stale_unregister),
     CASE(late_launch), CASE(null_wrapper), CASE(wild_wrapper), CASE(wrapper_magic), CASE(wrapper_version), CASE(null_bundle),
     CASE(bundle_magic), CASE(bundle_count), CASE(bundle_id), CASE(bundle_entry), CASE(compressed_size))
