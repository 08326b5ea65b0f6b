/* managed.c */
#pragma once

#include <stddef.h>

/* Follows the registration of a __managed__ variable, whose address HIP has stored in `slot`. */
void hsasan_add_variable(const void *module, void *const *slot, const char *name, size_t size);
/* Tells Go of those that were registered before it started. */
void hsasan_announce_variables(void);
/* Precedes a module's unregistration, at which HIP frees its variables. */
void hsasan_drop_variables(const void *module);
