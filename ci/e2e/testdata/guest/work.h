// The GPU work that every guest program does: a round trip through a 100-byte device buffer.
// With GUEST_BUG in the environment, the upload is one byte too long.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include "expect.h"

// A program that finds the runtime by other means than linking defines its own HSA.
#ifndef HSA
#define HSA(function) function
#endif

#define CALL(function, ...) EXPECT(HSA(function)(__VA_ARGS__) == HSA_STATUS_SUCCESS)

enum { SIZE = 100 };

static hsa_amd_memory_pool_t device_pool;

static hsa_status_t take_first_pool(hsa_amd_memory_pool_t pool, void *unused) {
  device_pool = pool;
  return HSA_STATUS_INFO_BREAK;
}

static hsa_status_t visit_agent(hsa_agent_t agent, void *unused) {
  hsa_device_type_t type;
  CALL(hsa_agent_get_info, agent, HSA_AGENT_INFO_DEVICE, &type);
  if (type != HSA_DEVICE_TYPE_GPU) return HSA_STATUS_SUCCESS;
  return HSA(hsa_amd_agent_iterate_memory_pools)(agent, take_first_pool, NULL);
}

static void start(void) {
  CALL(hsa_init);
  EXPECT(HSA(hsa_iterate_agents)(visit_agent, NULL) == HSA_STATUS_INFO_BREAK);
}

static void *allocate(void) {
  void *buffer;
  CALL(hsa_amd_memory_pool_allocate, device_pool, SIZE, 0, &buffer); // @allocation
  return buffer;
}

// Keeps the sanitizer busy, without the device's queues.
static void churn(int rounds) {
  while (rounds-- > 0) CALL(hsa_amd_memory_pool_free, allocate());
}

static void round_trip(void) {
  char sent[2 * SIZE] = "a good guest", received[2 * SIZE] = "";
  void *buffer = allocate();
  CALL(hsa_memory_copy, buffer, sent, SIZE + (getenv("GUEST_BUG") != NULL)); // @upload
  CALL(hsa_memory_copy, received, buffer, SIZE);
  EXPECT(memcmp(sent, received, SIZE) == 0);
  CALL(hsa_amd_memory_pool_free, buffer);
}

static void say(const char *text) { EXPECT(write(1, text, strlen(text)) > 0); }

static void work(void) {
  start();
  round_trip();
  CALL(hsa_shut_down);
  say("worked\n");
}
