/* Self-checking programs made of named cases. Each runs the cases that its arguments name. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition, 0))
#define OK(call) succeed(__FILE__, __LINE__, #call, (int)(call))
#define CASE(function) {#function, function}
#define RUN_CASES(cases, argv) run_cases(cases, sizeof(cases) / sizeof((cases)[0]), argv)

struct test_case {
    const char *name;
    void (*run)(void);
};

static inline void fail(const char *file, int line, const char *what, int status)
{
    fprintf(stderr, "%s:%d: failed (%d): %s\n", file, line, status, what);
    exit(99);
}

static inline void succeed(const char *file, int line, const char *what, int status)
{
    if (status)
        fail(file, line, what, status);
}

static inline int run_cases(const struct test_case *cases, size_t count, char **argv)
{
    while (*++argv) {
        size_t i = 0;
        while (i < count && strcmp(cases[i].name, *argv))
            i++;
        CHECK(i < count);
        cases[i].run();
        printf("%s ok\n", *argv);
        fflush(stdout);
    }
    return 0;
}
