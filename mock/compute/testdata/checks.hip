// Kernels whose accesses are right or wrong by their arguments.

KERNEL store(u32 *out, i32 shift) { out[(i32)ID(x) + shift] = ID(x); }

KERNEL store_2d(u32 *out) { out[ID(y) * 32 + ID(x)] = 1; }

KERNEL copy_wide(const u64 *in, u64 *out) { out[ID(x)] = in[ID(x)]; }

KERNEL through_table(u32 *const *table) { *table[ID(x)] = 7; }

extern "C" DEVICE __attribute__((noinline)) void inner(u32 *p) { *p = 1; }
extern "C" DEVICE __attribute__((noinline)) void outer(u32 *p) { inner(p), p[-1] = 2; }
KERNEL nested(u32 *out, i32 index) { outer(out + index); }

KERNEL shared(u32 *out, i32 shift) {
  SHARED u32 cells[64];
  cells[(i32)ITEM(x) + shift] = 5;
  BARRIER();
  out[ITEM(x)] = cells[63 - (i32)ITEM(x) + shift];
}

KERNEL shared_dynamic(u32 *out) {
  extern SHARED u32 cells[];
  cells[ITEM(x)] = ITEM(x);
  BARRIER();
  out[ITEM(x)] = cells[0];
}

KERNEL local(u32 *out, i32 index) {
  volatile u32 cells[40];
  cells[ITEM(x) == 3 ? index : 0] = 9;
  out[ITEM(x)] = cells[0];
}

KERNEL uniform(const u32 *__restrict in, u32 *out, i32 index) { out[ID(x)] = in[index]; }

KERNEL uniform_byte(const u8 *__restrict in, u32 *out) { out[ID(x)] = *(const u8 *)__builtin_assume_aligned(in, 4); }

KERNEL uniform_three(const u32 *__restrict in, u32 *out) {
  in = (const u32 *)__builtin_assume_aligned(in, 16);
  out[ID(x)] = in[0] * in[1] + in[2];
}

KERNEL uniform_four(const u32 *__restrict in, u32 *out) {
  in = (const u32 *)__builtin_assume_aligned(in, 16);
  out[ID(x)] = in[0] * in[1] + in[2] * in[3];
}

#if __clang_major__ > 15
KERNEL small_add(u16 *p, i32 index) { __atomic_fetch_add(p + index, 1, __ATOMIC_RELAXED); }
KERNEL small_or(u8 *p, i32 index) { __atomic_fetch_or(p + index, 1, __ATOMIC_RELAXED); }
KERNEL small_and(u8 *p, i32 index) { __atomic_fetch_and(p + index, 1, __ATOMIC_RELAXED); }

KERNEL small_shared(u16 *out, i32 index) {
  SHARED u16 cells[3];
  cells[index] = 0;
  BARRIER();
  __atomic_fetch_add(cells + index, 1, __ATOMIC_RELAXED);
  BARRIER();
  *out = cells[index];
}
#endif

KERNEL wait_then_store(volatile u32 *flags, u32 *out) {
  do *(volatile u32 *)out = 1, flags[1] = 1;
  while (!flags[0]);
}
