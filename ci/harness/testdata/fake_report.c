// Prints a report about itself, so that the assertions can be tested without the product.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int access = __LINE__;     // @access
  int allocation = __LINE__; // @allocation
  if (argc < 2) return 0;
  if (strcmp(argv[1], "hang") == 0) {
    fork();
    pause();
  }
  fprintf(stderr,
          "==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x10\n"
          "READ of size 4\n    #0 0x1 in main %s:%d:3\n\n"
          "allocated by thread T0 here:\n    #0 0x2 in hipMalloc\n    #1 0x3 in main %s:%d\n\n"
          "SUMMARY: AddressSanitizer: heap-buffer-overflow %s:%d in main\n",
          __FILE__, access, __FILE__, allocation, __FILE__, access);
  return 1;
}
