/* Finds the exports of CPython that interposer/internal/python uses, since Go may not take the dynamic linker's lock as it starts. */
#include "call.h"

#include <dlfcn.h>
#include <string.h>

static const char names[][32] = {
    "Py_GetVersion", "PyGILState_GetThisThreadState", "_PyRuntime", "PyCode_Type", "PyBytes_Type", "PyUnicode_Type",
};
static uintptr_t addresses[HSASAN_LENGTH(names)];

void hsasan_find_python(void)
{
    for (size_t i = 0; i < HSASAN_LENGTH(names) && (i == 0 || addresses[0]); i++)
        addresses[i] = (uintptr_t)dlsym(RTLD_DEFAULT, names[i]);
    dlerror();
}

uintptr_t hsasan_python_export(const char *name)
{
    for (size_t i = 0; i < HSASAN_LENGTH(names); i++)
        if (!strcmp(names[i], name))
            return addresses[i];
    return 0;
}
