/* Keeps the runtime from loading any tool, as one whose API table we could not use would. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>

char *getenv(const char *name) { return strcmp(name, "HSA_TOOLS_LIB") ? secure_getenv(name) : NULL; }
