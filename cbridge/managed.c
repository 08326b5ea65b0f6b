/* Keeps the list of __managed__ variables. HIP 7 maps one as it is registered, without starting HSA or Go. */
#include "managed.h"
#include "call.h"
#include "zz_hooks.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct variable {
    struct variable *next;
    const void *module;
    uintptr_t start;
    size_t size;
    const char *name;
    bool announced;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct variable *variables;
static bool unannounced;

/* The event is the variable's own, whichever HIP call is under way. */
static void tell(uint32_t hook, const struct variable *v)
{
    struct hsasan_call *outer = hsasan_outer;
    uintptr_t ignored;
    hsasan_outer = NULL;
    hsasan_raise(hook, 0, (uintptr_t[4]){v->start, v->size, (uintptr_t)v->name, strlen(v->name)}, &ignored);
    hsasan_outer = outer;
}

static bool go_listens(void) { return hsasan_running() && hsasan_shared.checks; }

void hsasan_announce_variables(void)
{
    if (!__atomic_load_n(&unannounced, __ATOMIC_ACQUIRE) || !go_listens())
        return;
    pthread_mutex_lock(&lock);
    for (struct variable *v = variables; v && !v->announced; v = v->next) { /* the newest come first */
        v->announced = true;
        tell(HOOK_managed_variable, v);
    }
    __atomic_store_n(&unannounced, false, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&lock);
}

void hsasan_add_variable(const void *module, void *const *slot, const char *name, size_t size)
{
    struct variable *v = malloc(sizeof *v);
    if (!v)
        return;
    pthread_mutex_lock(&lock);
    *v = (struct variable){variables, module, (uintptr_t)*slot, size, name, false};
    __atomic_store_n(&variables, v, __ATOMIC_RELAXED);
    __atomic_store_n(&unannounced, true, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&lock);
    hsasan_announce_variables();
}

static struct variable *take_one_of(const void *module)
{
    pthread_mutex_lock(&lock);
    struct variable **link = &variables;
    while (*link && (*link)->module != module)
        link = &(*link)->next;
    struct variable *found = *link;
    if (found)
        __atomic_store_n(link, found->next, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&lock);
    return found;
}

void hsasan_drop_variables(const void *module)
{
    for (struct variable *v; __atomic_load_n(&variables, __ATOMIC_RELAXED) && (v = take_one_of(module)); free(v))
        if (v->announced && go_listens())
            tell(HOOK_managed_variable_gone, v);
}
