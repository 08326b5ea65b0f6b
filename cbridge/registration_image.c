/* Says whether a fat binary's wrapper and bundle table can be read where they are loaded. Every
 * library's constructor asks, so Go starts only if the answer is no, and internal/fatbin then says why. */
#include "hsasan.h"
#include "registration.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

static const char bundle_magic[] = "__CLANG_OFFLOAD_BUNDLE__";
enum { PAGE = 4096, MAGIC_SIZE = sizeof bundle_magic - 1, HEADER_SIZE = MAGIC_SIZE + 8, ENTRY_SIZE = 3 * 8 };

struct wrapper {
    uint32_t magic, version;
    const char *bundle;
};

/* Memory that starts in a loaded segment, and may not leave it, or else anywhere that is mapped. */
struct extent {
    const char *start;
    uintptr_t segment_end;
};

static struct extent extent_at(const void *start) { return (struct extent){start, hsasan_image_at(start).segment_end}; }

static bool holds(struct extent extent, uint64_t offset, uint64_t size)
{
    uintptr_t start = (uintptr_t)extent.start, end;
    if (__builtin_add_overflow(offset, size, &end) || __builtin_add_overflow(start, end, &end))
        return false;
    if (extent.segment_end)
        return end <= extent.segment_end;
    if (end > 1ull << 56)
        return false;

    int saved = errno;
    uintptr_t page = (start + offset) & -(uintptr_t)PAGE;
    bool mapped = msync((void *)page, end - page, MS_ASYNC) == 0 || errno != ENOMEM;
    errno = saved;
    return mapped;
}

bool hsasan_is_readable(const void *address) { return holds(extent_at(address), 0, 1); }

static uint64_t number(const char *at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, at, size);
    return value;
}

static bool table_fits(struct extent bundle)
{
    uint64_t count = number(bundle.start + MAGIC_SIZE, 8), position = HEADER_SIZE;
    for (; count > 0 && count <= HSASAN_MAX_BUNDLE_ENTRIES && holds(bundle, position, ENTRY_SIZE); count--) {
        const char *entry = bundle.start + position;
        uint64_t offset = number(entry, 8), size = number(entry + 8, 8), id_length = number(entry + 16, 8);
        if (!holds(bundle, position + ENTRY_SIZE, id_length) || (size > 0 && !holds(bundle, offset, size)))
            return false;
        position += ENTRY_SIZE + id_length;
    }
    return count == 0;
}

static bool bundle_fits(const char *start)
{
    struct extent bundle = extent_at(start);
    if (!holds(bundle, 0, HEADER_SIZE))
        return false;
    if (memcmp(start, bundle_magic, MAGIC_SIZE) == 0)
        return table_fits(bundle);
    if (memcmp(start, "CCOB", 4) != 0)
        return memcmp(start, ELFMAG, SELFMAG) == 0;
    uint64_t version = number(start + 4, 2);
    return (version != 2 && version != 3) || holds(bundle, 0, number(start + 8, version == 2 ? 4 : 8));
}

const void *hsasan_bundle_of(const void *address)
{
    const struct wrapper *wrapper = address;
    bool known = holds(extent_at(wrapper), 0, sizeof *wrapper) && wrapper->magic == HSASAN_WRAPPER_MAGIC &&
                 wrapper->version == HSASAN_WRAPPER_VERSION;
    return known ? wrapper->bundle : NULL;
}

bool hsasan_wrapper_is_safe(const void *address)
{
    const struct wrapper *wrapper = address;
    if (!holds(extent_at(wrapper), 0, sizeof *wrapper))
        return false;
    return wrapper->magic != HSASAN_WRAPPER_MAGIC || wrapper->version != HSASAN_WRAPPER_VERSION || bundle_fits(wrapper->bundle);
}
