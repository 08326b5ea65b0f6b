// Assertions and case selection, for test programs in C.
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPECT(condition)                                                                          \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition);                     \
      _exit(70);                                                                                   \
    }                                                                                              \
  } while (0)

static int count_threads(void) {
  int threads = 0;
  DIR *tasks = opendir("/proc/self/task");
  for (struct dirent *task; (task = readdir(tasks));) threads += task->d_name[0] != '.';
  closedir(tasks);
  return threads;
}

struct test_case {
  const char *name;
  void (*run)(void);
};

#define CASE(name) {#name, name}

// Runs the case that the first argument names.
#define MAIN(...)                                                                                  \
  int main(int argc, char **argv) {                                                                \
    const struct test_case cases[] = {__VA_ARGS__};                                               \
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++)                          \
      if (strcmp(argv[1], cases[i].name) == 0) return cases[i].run(), 0;                           \
    EXPECT(!"a known case");                                                                       \
  }
