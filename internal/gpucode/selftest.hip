// The kernels of "hsasan selftest". Each is right or wrong by its arguments, which are the same for all.
#define KERNEL(name) extern "C" __attribute__((global)) void name([[maybe_unused]] int *p, [[maybe_unused]] long i, [[maybe_unused]] int *out)
#define DEVICE __attribute__((device))
#define SHARED __attribute__((shared))
#define ITEM __builtin_amdgcn_workitem_id_x()

DEVICE static void barrier()
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

KERNEL(write_at) { p[i] = 1; }

KERNEL(read_at) { *out = p[i + ITEM]; }

KERNEL(write_through) { (*(int **)p)[i] = 1; }

DEVICE int table[10];
KERNEL(write_table) { table[i] = 1; }

KERNEL(use_lds)
{
    SHARED int tile[64];
    tile[ITEM + i] = ITEM;
    barrier();
    out[ITEM] = tile[63 - ITEM];
}

KERNEL(use_scratch)
{
    volatile int local[64];
    local[i] = 1;
    *out = local[i % 64];
}

KERNEL(reverse)
{
    SHARED int tile[128];
    tile[ITEM] = ITEM + 1;
    if (i)
        barrier();
    out[ITEM] = tile[127 - ITEM];
}

KERNEL(branch_on)
{
    if (p[i] > 0)
        *out = 1;
}
