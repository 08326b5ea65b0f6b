// A tool for HSA_TOOLS_LIB, such as a profiler.
#include <stdbool.h>
#include <stdio.h>

bool OnLoad(void) {
  puts("tool loaded");
  fflush(stdout);
  return true;
}

void OnUnload(void) {}
