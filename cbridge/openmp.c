/* Wraps GCC's target constructs in a data region for each variable. Package gomp says why.
 * Also sees GCC's and LLVM's regions start, since one with no code for the GPU quietly runs on the host. */
#include "call.h"
#include "gpu_code.h"
#include "host_heap.h"

#include <stdlib.h>

#include "_cgo_export.h"

enum { DEFAULT_DEVICE = -1, NOWAIT = 1, EXIT_DATA = 2, MAX_NESTING = 32 };

HSASAN_EXPORT void GOMP_target_ext(int, void (*)(void *), size_t, void **, size_t *, unsigned short *, unsigned, void **, void **);
HSASAN_EXPORT void GOMP_target_data_ext(int, size_t, void **, size_t *, unsigned short *);
HSASAN_EXPORT void GOMP_target_enter_exit_data(int, size_t, void **, size_t *, unsigned short *, unsigned, void **);
HSASAN_EXPORT void GOMP_target_end_data(void);
int omp_get_default_device(void), omp_get_num_devices(void), omp_target_is_present(const void *, int);

static void *find_once(void **cache, const char *name, const void *caller)
{
    void *found = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (!found)
        __atomic_store_n(cache, found = hsasan_find_real(name, caller), __ATOMIC_RELAXED);
    return found;
}

#define REAL(name, caller)                                                                         \
    ({                                                                                             \
        static void *real_;                                                                        \
        (__typeof__(&name))find_once(&real_, #name, caller);                                       \
    })

/* Returns the number of the GPU that a construct is for, or -1. Counting devices loads HSA, if anything does. */
static int gpu_of(int device, const void *caller)
{
    if (device == DEFAULT_DEVICE)
        device = REAL(omp_get_default_device, caller)();
    return device >= 0 && device < REAL(omp_get_num_devices, caller)() && hsasan_running() ? device : -1;
}

HSASAN_THREAD_LOCAL size_t hsasan_mapped_size;

/* Returns the number of regions that it has begun. */
static size_t begin_regions(int gpu, size_t count, void **addresses, size_t *sizes, unsigned short *kinds, const void *caller)
{
    struct hsasan_map *maps = gpu >= 0 && count ? calloc(count, sizeof *maps) : NULL;
    size_t regions = 0;
    if (!maps)
        return 0;
    for (size_t i = 0; i < count; i++)
        maps[i] = (struct hsasan_map){(uintptr_t)addresses[i], sizes[i], kinds[i]};
    if (hsasan_enter()) {
        regions = goSeparableMaps(maps, count);
        hsasan_leave();
    }
    for (struct hsasan_map *m = maps; m < maps + regions; m++) {
        void *address = (void *)m->address;
        /* Asking also sets the device up, so that the variable's is the only allocation that follows. */
        bool is_new = !REAL(omp_target_is_present, caller)(address, gpu);
        hsasan_mapped_size = is_new && m->kind >> 8 == 0 ? m->size : 0;
        REAL(GOMP_target_data_ext, caller)(gpu, 1, &address, &m->size, &m->kind);
        hsasan_mapped_size = 0;
    }
    free(maps);
    return regions;
}

static void end_regions(size_t regions, const void *caller)
{
    while (regions--)
        REAL(GOMP_target_end_data, caller)();
}

/* The start of LLVM's KernelArgsTy. */
struct llvm_maps {
    uint32_t version, count;
    void **bases, **starts;
    int64_t *sizes, *types;
};

static void check_llvm_maps(uint32_t count, void **starts, const int64_t *sizes, const int64_t *types, const void *caller)
{
    const int64_t to = 1, from = 2, literal = 0x100, strided = (int64_t)1 << 44;
    for (uint32_t i = 0; hsasan_heap_tracked && i < count; i++)
        if (types[i] & (to | from) && !(types[i] & (literal | strided)) && sizes[i] > 0)
            hsasan_check_host_range(starts[i], sizes[i], types[i] & from, caller);
}

#define LLVM_DATA_CONSTRUCT(name)                                                                  \
    HSASAN_EXPORT void name(void *location, int64_t device, int32_t count, void **bases, void **starts, int64_t *sizes, \
                            int64_t *types, void *names, void *mappers)                            \
    {                                                                                              \
        check_llvm_maps(count, starts, sizes, types, __builtin_return_address(0));                 \
        REAL(name, __builtin_return_address(0))(location, device, count, bases, starts, sizes, types, names, mappers); \
    }
LLVM_DATA_CONSTRUCT(__tgt_target_data_begin_mapper)
LLVM_DATA_CONSTRUCT(__tgt_target_data_update_mapper)
LLVM_DATA_CONSTRUCT(__tgt_target_data_end_mapper)

HSASAN_EXPORT int __tgt_target_kernel(void *location, int64_t device, int32_t teams, int32_t threads, void *region, struct llvm_maps *arguments)
{
    const void *caller = __builtin_return_address(0);
    check_llvm_maps(arguments->count, arguments->starts, arguments->sizes, arguments->types, caller);
    hsasan_check_offload(region, (struct hsasan_site){__func__, __tgt_target_kernel, caller});
    return REAL(__tgt_target_kernel, caller)(location, device, teams, threads, region, arguments);
}

void GOMP_target_ext(int device, void (*body)(void *), size_t count, void **addresses, size_t *sizes, unsigned short *kinds,
                     unsigned flags, void **dependencies, void **arguments)
{
    const void *caller = __builtin_return_address(0);
    /* A deferred construct maps its data later. One with no device code runs on the host, on the host's data. */
    int gpu = flags & NOWAIT || dependencies ? -1 : gpu_of(device, caller);
    if (gpu >= 0 || gpu_of(device, caller) >= 0)
        hsasan_check_offload(body, (struct hsasan_site){__func__, GOMP_target_ext, caller});
    if (gpu >= 0 && !REAL(omp_target_is_present, caller)(body, gpu))
        gpu = -1;
    size_t regions = begin_regions(gpu, count, addresses, sizes, kinds, caller);
    REAL(GOMP_target_ext, caller)(device, body, count, addresses, sizes, kinds, flags, dependencies, arguments);
    end_regions(regions, caller);
}

/* The variables outlive our regions, as entering takes references of its own. */
void GOMP_target_enter_exit_data(int device, size_t count, void **addresses, size_t *sizes, unsigned short *kinds,
                                 unsigned flags, void **dependencies)
{
    const void *caller = __builtin_return_address(0);
    int gpu = flags & (NOWAIT | EXIT_DATA) || dependencies ? -1 : gpu_of(device, caller);
    size_t regions = begin_regions(gpu, count, addresses, sizes, kinds, caller);
    REAL(GOMP_target_enter_exit_data, caller)(device, count, addresses, sizes, kinds, flags, dependencies);
    end_regions(regions, caller);
}

/* How many regions of ours surround each of the thread's open data regions. */
static __thread size_t added[MAX_NESTING], depth;

void GOMP_target_data_ext(int device, size_t count, void **addresses, size_t *sizes, unsigned short *kinds)
{
    const void *caller = __builtin_return_address(0);
    if (depth < MAX_NESTING)
        added[depth] = begin_regions(gpu_of(device, caller), count, addresses, sizes, kinds, caller);
    depth++;
    REAL(GOMP_target_data_ext, caller)(device, count, addresses, sizes, kinds);
}

void GOMP_target_end_data(void)
{
    size_t ours = depth && --depth < MAX_NESTING ? added[depth] : 0;
    end_regions(1 + ours, __builtin_return_address(0));
}
