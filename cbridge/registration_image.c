/* Reads a fat binary's wrapper and bundle table where they are loaded, without faulting. */
#include "hsasan.h"
#include "registration.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { HIP_MAGIC = 0x48495046, CUDA_MAGIC = 0x466243b1, PAGE = 4096, MAX_ENTRIES = 1 << 16 };

static const char bundle_magic[] = "__CLANG_OFFLOAD_BUNDLE__";
enum { MAGIC_SIZE = sizeof bundle_magic - 1, HEADER_SIZE = MAGIC_SIZE + 8, ENTRY_SIZE = 3 * 8 };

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

static const char *table_flaw(struct extent bundle)
{
    uint64_t count = number(bundle.start + MAGIC_SIZE, 8), position = HEADER_SIZE;
    if (count > MAX_ENTRIES)
        return "it claims an impossible number of entries";
    for (; count > 0; count--) {
        if (!holds(bundle, position, ENTRY_SIZE))
            return "its table runs past the end of the file's data";
        const char *entry = bundle.start + position;
        uint64_t offset = number(entry, 8), size = number(entry + 8, 8), id_length = number(entry + 16, 8);
        position += ENTRY_SIZE;
        if (!holds(bundle, position, id_length))
            return "its table runs past the end of the file's data";
        if (size > 0 && !holds(bundle, offset, size))
            return "a code object runs past the end of the file's data";
        position += id_length;
    }
    return NULL;
}

static const char *compressed_flaw(struct extent bundle)
{
    uint64_t version = number(bundle.start + 4, 2);
    if (version != 2 && version != 3)
        return NULL; /* only these are known to state their size */
    uint64_t total = number(bundle.start + 8, version == 2 ? 4 : 8);
    return holds(bundle, 0, total) ? NULL : "its compressed data runs past the end of the file's data";
}

static const char *bundle_flaw(const char *start)
{
    struct extent bundle = extent_at(start);
    if (!holds(bundle, 0, HEADER_SIZE))
        return "it is not readable";
    if (memcmp(start, bundle_magic, MAGIC_SIZE) == 0)
        return table_flaw(bundle);
    if (memcmp(start, "CCOB", 4) == 0)
        return compressed_flaw(bundle);
    if (memcmp(start, ELFMAG, SELFMAG) == 0)
        return NULL;
    return "it has no bundle's magic string";
}

void hsasan_inspect_wrapper(const void *address, struct hsasan_misuse *misuse)
{
    const struct wrapper *wrapper = address;
    const char *flaw = NULL;
    if (!holds(extent_at(wrapper), 0, sizeof *wrapper)) {
        misuse->problem = HSASAN_BAD_WRAPPER;
        flaw = "it is not readable";
    } else if (wrapper->magic == HIP_MAGIC && wrapper->version == 1 && (flaw = bundle_flaw(wrapper->bundle))) {
        misuse->problem = HSASAN_BAD_BUNDLE;
        misuse->address = (uintptr_t)wrapper->bundle;
    }
    if (flaw)
        snprintf(misuse->flaw, sizeof misuse->flaw, "%s", flaw);
}

/* The magic and version are judged only after a refusal, since a newer HIP may know more of them. */
void hsasan_explain_refusal(const void *address, struct hsasan_misuse *misuse)
{
    const struct wrapper *wrapper = address;
    if (wrapper->magic != HIP_MAGIC) {
        snprintf(misuse->flaw, sizeof misuse->flaw, "its magic is %#x%s, not HIP's %#x", wrapper->magic,
                 wrapper->magic == CUDA_MAGIC ? ", which is CUDA's" : "", HIP_MAGIC);
    } else if (wrapper->version != 1) {
        snprintf(misuse->flaw, sizeof misuse->flaw, "it has version %u, not 1", wrapper->version);
    } else {
        return;
    }
    misuse->problem = HSASAN_BAD_WRAPPER;
}
