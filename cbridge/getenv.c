/* Gives the runtimes the environment that internal/environment lists. A linked library can
 * initialise them before any constructor of ours runs, so setenv there would come too late.
 *
 * Strings are compared by hand: MemorySanitizer's strcmp objects to any that an uninstrumented
 * library has made. */
#include "call.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum delivery { DEFAULT, DEFAULT_PLUGIN, EXPORTED, EXPORTED_TO_PYTHON, FORCED, PREPENDED, DEFAULT_ON_MOCK, FORCED_ON_MOCK, HIDDEN_ON_MOCK };

/* Arrays, unlike pointers, cost nothing at load. */
#define ROW(name, value, alias, delivery) {name, alias, name "=" value, sizeof name, delivery},
static const struct variable {
    char name[48], alias[48], assignment[64];
    uint8_t value_at, delivery;
} variables[] = {ENVIRONMENT(ROW)};
enum { VARIABLES = HSASAN_LENGTH(variables) };

const char *hsasan_after_prefix(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return *prefix ? NULL : text;
}

/* Not forwarded, as dlsym and allocators call getenv before forwarding can work. */
char *hsasan_users_variable(const char *name)
{
    for (char **entry = environ; *name && entry && *entry; entry++) {
        const char *rest = hsasan_after_prefix(*entry, name);
        if (rest && *rest == '=')
            return (char *)rest + 1;
    }
    return NULL;
}

/* PyTorch asks in processes that never use a GPU, where Go must not start. */
bool hsasan_checks_are_on(void)
{
    return hsasan_running() ? hsasan_shared.checks : hsasan_checks_option(hsasan_users_variable("HSASAN_OPTIONS"));
}

static bool is_checked_runtime(const void *caller)
{
    void *runtime = hsasan_runtime_at(caller);
    if (runtime)
        hsasan_explain_fork();
    if (!runtime || !hsasan_start() || !hsasan_shared.checks)
        return false;
    hsasan_shared.runtime = (uintptr_t)runtime;
    return true;
}

static const char *prepend(const char *ours, const char *theirs)
{
    static char list[8192];
    snprintf(list, sizeof list, "%s %s", ours, theirs ? theirs : "");
    return list;
}

static const char *answer(const struct variable *variable, const char *users, const void *caller)
{
    const char *ours = variable->assignment + variable->value_at;
    switch (variable->delivery) {
    case DEFAULT:
        return !users && !hsasan_users_variable(variable->alias) && hsasan_checks_are_on() ? ours : users;
    case DEFAULT_PLUGIN:
        return !users && !hsasan_users_variable(variable->alias) && hsasan_checks_are_on() && hsasan_imports(caller, "dlopen") &&
                       hsasan_peek_real("hipMalloc", NULL) ? ours : users;
    case FORCED:
        return is_checked_runtime(caller) ? ours : users;
    case PREPENDED:
        return is_checked_runtime(caller) ? prepend(ours, users) : users;
    case DEFAULT_ON_MOCK:
        return !users && hsasan_mock_active() ? ours : users;
    case FORCED_ON_MOCK:
        return hsasan_mock_active() ? ours : users;
    case HIDDEN_ON_MOCK:
        return hsasan_mock_active() ? NULL : users;
    default:
        return users;
    }
}

HSASAN_EXPORT char *getenv(const char *name)
{
    char *users = hsasan_users_variable(name);
    for (const struct variable *variable = variables; variable < variables + VARIABLES; variable++) {
        const char *rest = hsasan_after_prefix(name, variable->name);
        if (rest && (!*rest || variable->delivery == HIDDEN_ON_MOCK))
            return (char *)answer(variable, users, __builtin_return_address(0));
    }
    return users;
}

/* setenv may free the array that another thread is reading. This one is never freed, and setenv copies it. */
static void add_to_environment(const char *assignment)
{
    char **old = environ;
    size_t count = 0;
    while (old && old[count])
        count++;
    char **grown = (char **)syscall(SYS_mmap, NULL, (count + 2) * sizeof *old, (long)(PROT_READ | PROT_WRITE),
                                    (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
    if (grown == MAP_FAILED)
        return;
    for (size_t i = 0; i < count; i++)
        grown[i] = old[i];
    grown[count] = (char *)assignment;
    __atomic_store_n(&environ, grown, __ATOMIC_RELEASE);
}

static void export_variables(enum delivery delivery)
{
    /* A program may write to its environment's strings, as when it sets its title. */
    static char copies[VARIABLES][sizeof variables->assignment];
    for (int i = 0; i < VARIABLES; i++) {
        if (variables[i].delivery != delivery || hsasan_users_variable(variables[i].name) || !hsasan_checks_are_on())
            continue;
        snprintf(copies[i], sizeof copies[i], "%s", variables[i].assignment);
        add_to_environment(copies[i]);
    }
}

void hsasan_export_variables(void) { export_variables(EXPORTED); }

extern const char *Py_GetVersion(void) __attribute__((weak, visibility("default")));

__attribute__((constructor)) static void export_to_python(void)
{
    if (Py_GetVersion)
        export_variables(EXPORTED_TO_PYTHON);
}

/* The _init of every library calls this function if anything defines it, before the library's
 * constructors. It is the only call of HIP's that is sure to come before it reads its flags.
 * A program built with -pg has its own, so registering GPU code exports the variables too. */
HSASAN_EXPORT void __gmon_start__(void)
{
    if (hsasan_library_of(hsasan_module_at((uintptr_t)__builtin_return_address(0))) == LIBRARY_HIP)
        hsasan_export_variables();
}
