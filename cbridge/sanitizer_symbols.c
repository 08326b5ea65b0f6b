/* Finds the functions of a sanitizer runtime that the program was built with. */
#include "hsasan.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fits(uint64_t offset, uint64_t length, size_t size) { return offset <= size && length <= size - offset; }

/* The value of a function in an ELF file's symbol table, or 0. */
static uintptr_t search_file(const char *file, size_t size, const char *name)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file;
    if (size < sizeof *header || !fits(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), size))
        return 0;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(file + header->e_shoff), *table = sections;
    while (table < sections + header->e_shnum && table->sh_type != SHT_SYMTAB)
        table++;
    if (table == sections + header->e_shnum || table->sh_link >= header->e_shnum)
        return 0;
    const Elf64_Shdr *names = &sections[table->sh_link];
    if (!fits(table->sh_offset, table->sh_size, size) || !fits(names->sh_offset, names->sh_size, size))
        return 0;
    const Elf64_Sym *symbols = (const Elf64_Sym *)(file + table->sh_offset);
    size_t length = strlen(name) + 1;
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++)
        if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && fits(symbols[i].st_name, length, names->sh_size) &&
            memcmp(file + names->sh_offset + symbols[i].st_name, name, length) == 0)
            return symbols[i].st_value;
    return 0;
}

static void *search_program(const char *name)
{
    struct stat status;
    int descriptor = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    size_t size = fstat(descriptor, &status) == 0 ? (size_t)status.st_size : 0;
    void *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED)
        return NULL;
    uintptr_t value = search_file(file, size, name);
    munmap(file, size);
    return value ? (void *)(_r_debug.r_map->l_addr + value) : NULL;
}

void *hsasan_sanitizer_symbol(const char *name)
{
    void *found = dlsym(RTLD_DEFAULT, name);
    /* GCC's static runtimes export only their interceptors, such as this one. */
    if (!found && hsasan_image_at(dlsym(RTLD_DEFAULT, "__tls_get_addr")).is_program)
        found = search_program(name);
    dlerror();
    return found;
}
