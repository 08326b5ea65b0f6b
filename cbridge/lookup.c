/* Finds loaded files, and the definitions that ours stand in front of. */
#include "hsasan.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

void *hsasan_next(void **cache, const char *name)
{
    void *found = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (!found)
        __atomic_store_n(cache, found = dlsym(RTLD_NEXT, name), __ATOMIC_RELAXED);
    return found;
}

bool hsasan_is_own(const void *address)
{
    extern const char __ehdr_start[] __attribute__((visibility("hidden")));
    extern const char _end[] __attribute__((visibility("hidden")));
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)_end;
}

struct image_query {
    uintptr_t address;
    struct hsasan_image found;
};

static int match_image(struct dl_phdr_info *info, size_t size, void *data)
{
    struct image_query *query = data;
    struct hsasan_image image = {.path = info->dlpi_name, .start = UINTPTR_MAX};
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        uintptr_t start = info->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        image.start = start < image.start ? start : image.start;
        image.end = end > image.end ? end : image.end;
        if (start <= query->address && query->address < end)
            image.segment_end = end;
    }
    if (!image.segment_end)
        return 0;
    image.is_program = !image.path[0];
    if (image.is_program)
        image.path = (const char *)getauxval(AT_EXECFN);
    query->found = image;
    return 1;
}

/* dladdr would also search the file's symbols, one by one. */
struct hsasan_image hsasan_image_at(const void *address)
{
    struct image_query query = {.address = (uintptr_t)address};
    dl_iterate_phdr(match_image, &query);
    return query.found;
}

const char *hsasan_module_at(uintptr_t address) { return hsasan_image_at((void *)address).path; }

enum library hsasan_library_of(const char *path)
{
#define HSA_ROW(stem) {stem, LIBRARY_HSA},
#define HIP_ROW(stem) {stem, LIBRARY_HIP},
    static const struct {
        char stem[24];
        uint8_t library;
    } known[] = {HSA_LIBRARIES(HSA_ROW) HIP_LIBRARIES(HIP_ROW)};
    const char *name = path;
    for (; path && *path; path++)
        if (*path == '/')
            name = path + 1;
    for (size_t i = 0; name && i < sizeof known / sizeof *known; i++) {
        const char *rest = hsasan_after_prefix(name, known[i].stem);
        if (rest && (*rest == '.' || *rest == '-'))
            return known[i].library;
    }
    return LIBRARY_NONE;
}

#ifdef DLFO_STRUCT_HAS_EH_DBASE /* glibc 2.35 has the one lookup that takes no lock */
#pragma weak _dl_find_object

enum library hsasan_library_at(const void *address)
{
    struct dl_find_object found;
    if (!_dl_find_object || _dl_find_object((void *)address, &found) != 0)
        return LIBRARY_NONE;
    return hsasan_library_of(found.dlfo_link_map->l_name);
}
#else
enum library hsasan_library_at(const void *address) { return LIBRARY_NONE; }
#endif

static void *open_library_at(const void *address)
{
    struct hsasan_image image = hsasan_image_at(address);
    return image.path && !image.is_program ? dlopen(image.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

bool hsasan_keep_loaded(const void *address) { return open_library_at(address); }

/* Looks in the library that holds an address, and its dependencies. */
static void *search_from(const void *address, const char *name)
{
    void *handle = open_library_at(address);
    if (!handle)
        return NULL;
    void *found = dlsym(handle, name);
    dlclose(handle);
    return hsasan_is_own(found) ? NULL : found;
}

static const void *dynamic_table(const struct dl_phdr_info *info, Elf64_Sxword tag)
{
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        if (segment->p_type != PT_DYNAMIC)
            continue;
        /* The loader relocates these entries only where they are writable. */
        uintptr_t bias = segment->p_flags & PF_W ? 0 : info->dlpi_addr;
        for (const Elf64_Dyn *entry = (void *)(info->dlpi_addr + segment->p_vaddr); entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return (void *)(bias + entry->d_un.d_ptr);
    }
    return NULL;
}

struct symbol_query {
    const char *name;
    bool own; /* search only this library, and not all the others */
    void *found;
};

/* A GNU hash table is four words of header, a Bloom filter, the buckets and the chains. */
static int match_symbol(struct dl_phdr_info *info, size_t size, void *data)
{
    struct symbol_query *query = data;
    const uint32_t *table = dynamic_table(info, DT_GNU_HASH);
    if (!table || !table[0] || !info->dlpi_name[0] || hsasan_is_own(table) != query->own)
        return 0;
    const Elf64_Sym *symbols = dynamic_table(info, DT_SYMTAB);
    const char *names = dynamic_table(info, DT_STRTAB);
    const uint32_t bucket_count = table[0], first = table[1], *buckets = table + 4 + 2 * table[2];

    uint32_t hash = 5381;
    for (const char *c = query->name; *c; c++)
        hash = 33 * hash + (unsigned char)*c;
    for (uint32_t i = buckets[hash % bucket_count]; i && i >= first; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && !strcmp(names + symbols[i].st_name, query->name)) {
            query->found = (void *)(info->dlpi_addr + symbols[i].st_value);
            return 1;
        }
        if (buckets[bucket_count + i - first] & 1)
            break;
    }
    return 0;
}

/* Reads the libraries' own tables. Opening each for dlsym would run its constructors out of turn. */
static void *search_everywhere(const char *name)
{
    struct symbol_query query = {.name = name};
    dl_iterate_phdr(match_symbol, &query);
    return query.found;
}

/* The symbols that are not defined come before those that the hash table covers. */
static int match_import(struct dl_phdr_info *info, size_t size, void *data)
{
    struct symbol_query *query = data;
    if (!match_image(info, size, &(struct image_query){.address = (uintptr_t)query->found}))
        return 0;
    const uint32_t *table = dynamic_table(info, DT_GNU_HASH);
    const Elf64_Sym *symbols = dynamic_table(info, DT_SYMTAB);
    const char *names = dynamic_table(info, DT_STRTAB);
    for (uint32_t i = 0; table && i < table[1]; i++)
        if (!strcmp(names + symbols[i].st_name, query->name))
            return 1;
    return table ? -1 : 1;
}

bool hsasan_imports(const void *address, const char *name)
{
    return dl_iterate_phdr(match_import, &(struct symbol_query){.name = name, .found = (void *)address}) == 1;
}

void *hsasan_own_export(const char *name)
{
    struct symbol_query query = {.name = name, .own = true};
    dl_iterate_phdr(match_symbol, &query);
    return query.found;
}

void *hsasan_peek_real(const char *name, const void *caller)
{
    /* RTLD_NEXT misses a runtime that was loaded RTLD_LOCAL, as Python's extensions are. */
    void *found = dlsym(RTLD_NEXT, name);
    if (!found)
        found = search_from(caller, name);
    if (!found)
        found = search_everywhere(name);
    dlerror();
    return found;
}

void *hsasan_find_real(const char *name, const void *caller)
{
    void *found = hsasan_peek_real(name, caller);
    if (found)
        open_library_at(found);
    return found;
}

void *hsasan_runtime_at(const void *address)
{
    void *handle = open_library_at(address);
    if (handle && hsasan_image_at(dlsym(handle, "hsa_init")).start != hsasan_image_at(address).start) {
        dlclose(handle);
        handle = NULL;
    }
    dlerror();
    return handle;
}
