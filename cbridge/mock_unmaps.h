/* The log through which the mock hears of unmapped pages. Allocators unmap where Go cannot be entered. */
#ifndef HSASAN_MOCK_UNMAPS_H
#define HSASAN_MOCK_UNMAPS_H

#include <stddef.h>
#include <stdint.h>

enum { MOCK_UNMAPS_KEPT = 4096 };

struct mock_unmap {
    uint64_t number; /* counts from one; zero while the entry is being written */
    uint64_t start, end;
};

struct mock_unmaps {
    uint64_t count;
    struct mock_unmap entries[MOCK_UNMAPS_KEPT]; /* a ring */
};

extern struct mock_unmaps mock_unmaps;

/* Called while nobody else can map these addresses: before munmap, or after mmap. Takes no lock. */
void hsasan_mock_unmapped(const void *start, size_t size);

#endif
