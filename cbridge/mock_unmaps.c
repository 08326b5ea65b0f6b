#include "mock_unmaps.h"

#include "hsasan.h"

struct mock_unmaps mock_unmaps;

void hsasan_mock_unmapped(const void *start, size_t size)
{
    const size_t page = 4096;
    if (!hsasan_mock_active())
        return;
    uint64_t number = __atomic_add_fetch(&mock_unmaps.count, 1, __ATOMIC_SEQ_CST);
    struct mock_unmap *entry = &mock_unmaps.entries[number % MOCK_UNMAPS_KEPT];
    __atomic_store_n(&entry->number, 0, __ATOMIC_RELEASE);
    __atomic_store_n(&entry->start, (uintptr_t)start, __ATOMIC_RELEASE);
    __atomic_store_n(&entry->end, ((uintptr_t)start + size + page - 1) & -page, __ATOMIC_RELEASE);
    __atomic_store_n(&entry->number, number, __ATOMIC_RELEASE);
}
