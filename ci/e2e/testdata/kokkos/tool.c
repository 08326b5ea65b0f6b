// A tool of the user's, which prints what it is told.
#include <stdint.h>
#include <stdio.h>

struct space {
  char name[64];
};

void kokkosp_allocate_data(struct space space, const char *label, const void *start, uint64_t size) {
  printf("%s: %lu bytes in %s\n", label, size, space.name);
}

void kokkosp_begin_parallel_for(const char *label, uint32_t device, uint64_t *id) { *id = 42; }

void kokkosp_end_parallel_for(uint64_t id) { printf("kernel %lu ended\n", id); }
