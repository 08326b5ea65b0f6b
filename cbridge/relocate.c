/* Applies the relocations of Go's data, which postlink has kept from the dynamic linker. */
#include "hsasan.h"

#include <elf.h>
#include <sys/mman.h>

/* Offsets from the library's start, written by postlink. */
__attribute__((section(".data"))) volatile struct {
    uint64_t table, count;
    uint64_t read_only_start, read_only_end;
} hsasan_deferred_relocations;

bool hsasan_relocate_go(void)
{
    extern char __ehdr_start[] __attribute__((visibility("hidden")));
    uintptr_t base = (uintptr_t)__ehdr_start;
    __typeof__(hsasan_deferred_relocations) deferred = hsasan_deferred_relocations;
    void *read_only = (void *)(base + deferred.read_only_start);
    size_t size = deferred.read_only_end - deferred.read_only_start;
    if (mprotect(read_only, size, PROT_READ | PROT_WRITE) != 0)
        return false;
    const Elf64_Rela *table = (const Elf64_Rela *)(base + deferred.table);
    for (uint64_t i = 0, count = deferred.count; i < count; i++)
        *(uintptr_t *)(base + table[i].r_offset) = base + table[i].r_addend;
    return mprotect(read_only, size, PROT_READ) == 0;
}
