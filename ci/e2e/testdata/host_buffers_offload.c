// With an argument, maps a section that is longer than the host's array.
#include <stdlib.h>

int main(int argc, char **argv) {
  int length = argc > 1 ? 1008 : 1000;
  double *a = malloc(1000 * sizeof *a); // @array
#pragma omp target map(from : a[0:length])
  for (int i = 0; i < length; i++)
    a[i] = 3;
  return a[999] != 3;
}
