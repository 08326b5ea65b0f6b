/* For programs that hold many cases. `program CASE` runs a correct one, and
 * `program CASE bug` its twin, which differs only where it uses `bug`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MiB ((size_t)1 << 20)
#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            printf("%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                         \
            exit(9);                                                                               \
        }                                                                                          \
    } while (0)
#define OK(call) CHECK((call) == 0)
/* For a call that holds a bug, and fails if the run goes on after the report. */
#define TRY(call) CHECK((call) == 0 || bug)

static int bug;
static char **case_arguments;

static struct {
    const char *name;
    void (*run)(void);
} cases[128];
static int case_count;

#define CASE(id)                                                                                   \
    static void case_##id(void);                                                                   \
    __attribute__((constructor)) static void add_##id(void)                                        \
    {                                                                                              \
        cases[case_count].name = #id;                                                              \
        cases[case_count++].run = case_##id;                                                       \
    }                                                                                              \
    static void case_##id(void)

/* Cases may be joined with commas, to run in one process. */
static int run_cases(int argc, char **argv)
{
    CHECK(argc > 1);
    setvbuf(stdout, NULL, _IOLBF, 0);
    bug = argc > 2 && !strcmp(argv[2], "bug");
    case_arguments = argv + 2 + bug;
    for (char *name, *rest = argv[1]; (name = strsep(&rest, ","));) {
        int i = 0;
        while (i < case_count && strcmp(cases[i].name, name))
            i++;
        CHECK(i < case_count);
        cases[i].run();
    }
    puts("finished");
    return 0;
}
