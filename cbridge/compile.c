/* Has kernels that are compiled at run time carry line tables and their source text. hiprtc and OpenCL both
 * compile through comgr, which they find with dlsym. This stays in C, since compiling must not start Go:
 * a program may do that before it forks, or in a helper that never uses a GPU. */
#include "hsasan.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* From amd_comgr.h, where each handle is a structure of one word. A status of 0 is success. */
enum { KIND_SOURCE = 1, LANGUAGE_NONE = 0 };
#define COMGR_FUNCTIONS(X)                                                                         \
    X(do_action, int kind, uint64_t action, uint64_t input, uint64_t output)                       \
    X(action_data_get_data, uint64_t set, int kind, size_t index, uint64_t *data)                  \
    X(get_data, uint64_t data, size_t *size, char *bytes)                                          \
    X(release_data, uint64_t data)                                                                 \
    X(action_info_get_language, uint64_t action, int *language)                                    \
    X(action_info_get_option_list_count, uint64_t action, size_t *count)                           \
    X(action_info_get_option_list_item, uint64_t action, size_t index, size_t *size, char *option) \
    X(action_info_set_option_list, uint64_t action, const char **options, size_t count)

#define FIELD(name, ...) int (*name)(__VA_ARGS__);
static struct {
    COMGR_FUNCTIONS(FIELD)
} comgr;

/* These go straight to the compiler. AMD's driver would answer -g with options that change the code. */
static const char additions[][40] = {"-dwarf-version=5", "-gembed-source", "-debug-info-kind=line-tables-only"};
enum { ADDITIONS = sizeof additions / sizeof *additions };

/* False for a later stage, for assembly, and for the copy kernels that a runtime compiles as it starts. */
static bool compiles_programs_source(uint64_t action, uint64_t input)
{
    static const char runtimes_own[] = "__amd_rocclr_";
    uint64_t source;
    size_t size = 0;
    int language;
    if (comgr.action_info_get_language(action, &language) || language == LANGUAGE_NONE ||
        comgr.action_data_get_data(input, KIND_SOURCE, 0, &source))
        return false;
    char *text = comgr.get_data(source, &size, NULL) ? NULL : malloc(size);
    bool programs = text && !comgr.get_data(source, &size, text) && !memmem(text, size, runtimes_own, sizeof runtimes_own - 1);
    free(text);
    comgr.release_data(source);
    return programs;
}

static char *option_at(uint64_t action, size_t index)
{
    size_t size;
    char *option = comgr.action_info_get_option_list_item(action, index, &size, NULL) ? NULL : calloc(1, size + 1);
    if (option)
        comgr.action_info_get_option_list_item(action, index, &size, option);
    return option;
}

/* Returns the new number of options. The program's own -g keeps its level, and its -g0 has its way. */
static size_t add_options(const char **options, size_t count)
{
    size_t wanted = ADDITIONS;
    for (size_t i = 0; i < count; i++) {
        if (!options[i])
            return count;
        if (!strcmp(options[i], "-g0"))
            wanted = 0;
        else if (hsasan_after_prefix(options[i], "-g"))
            wanted = ADDITIONS - 1;
    }
    for (size_t i = 0; i < wanted; i++) {
        options[count++] = "-Xclang";
        options[count++] = additions[i];
    }
    return count;
}

static int do_action(int kind, uint64_t action, uint64_t input, uint64_t output)
{
    size_t count;
    const char **options = NULL;
    if (hsasan_checks_are_on() && compiles_programs_source(action, input) && !comgr.action_info_get_option_list_count(action, &count))
        options = calloc(count + 2 * ADDITIONS, sizeof *options);
    if (!options)
        return comgr.do_action(kind, action, input, output);

    for (size_t i = 0; i < count; i++)
        options[i] = option_at(action, i);
    size_t extended = add_options(options, count);
    if (extended > count)
        comgr.action_info_set_option_list(action, options, extended);
    int status = comgr.do_action(kind, action, input, output);
    if (extended > count) /* the action serves the later stages too */
        comgr.action_info_set_option_list(action, options, count);
    for (size_t i = 0; i < count; i++)
        free((char *)options[i]);
    free(options);
    return status;
}

/* Serves the first copy of comgr that is asked for, which then stays loaded. */
void *hsasan_find_compiler(void *library, const char *name)
{
    static void *chosen;
    static _Atomic bool complete;
    void *found = dlsym(library, name), *first = NULL;
    if (!found || !hsasan_checks_are_on())
        return found;
    if (__atomic_compare_exchange_n(&chosen, &first, found, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
#define FIND(function, ...) (comgr.function = dlsym(library, "amd_comgr_" #function)) &&
        complete = COMGR_FUNCTIONS(FIND) hsasan_keep_loaded(found);
        dlerror();
    }
    return complete && chosen == found ? (void *)do_action : found;
}
