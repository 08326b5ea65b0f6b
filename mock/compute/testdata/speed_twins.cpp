// Runs one of speed.hip's kernels as a plain loop, and prints its best time in nanoseconds.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define TWIN(name) __attribute__((noinline)) void name(const f32 *in, f32 *out, i32 n)

TWIN(saxpy) {
  for (i32 i = 0; i < n; i++) out[i] = 0.5f * in[i] + out[i];
}

TWIN(stencil) {
  for (i32 y = 1; y < n - 1; y++)
    for (i32 i = y * n + 1; i < y * n + n - 1; i++) out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

TWIN(multiply) {
  for (i32 row = 0; row < n; row++)
    for (i32 column = 0; column < n; column++) {
      f32 sum = 0;
      for (i32 k = 0; k < n; k++) sum += in[row * n + k] * in[n * n + k * n + column];
      out[row * n + column] = sum;
    }
}

TWIN(reduce) {
  for (i32 group = 0; group < n / 256; group++) {
    f32 sum = 0;
    for (i32 i = 0; i < 256; i++) sum += in[group * 256 + i];
    out[group] = sum;
  }
}

TWIN(divergent) {
  for (i32 i = 0; i < n; i++) {
    i32 steps = 0;
    for (u32 x = i + 1; x != 1 && steps < 1000; steps++) x = x % 2 ? 3 * x + 1 : x / 2;
    out[i] = steps;
  }
}

static long now() {
  timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000 + t.tv_nsec;
}

f32 in[1 << 20], out[1 << 20];

int main(int, char **argv) {
  for (i32 i = 0; i < 1 << 20; i++) in[i] = i % 7;
#define CHOSEN(name) !strcmp(argv[1], #name) ? name:
  auto twin = CHOSEN(saxpy) CHOSEN(stencil) CHOSEN(multiply) CHOSEN(reduce) divergent;
  long best = 1L << 60;
  for (int i = 0; i < 20; i++) {
    long began = now();
    twin(in, out, atoi(argv[2]));
    long took = now() - began;
    if (took < best) best = took;
  }
  printf("%ld", best);
}
