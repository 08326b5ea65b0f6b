// Accesses of each width, by all lanes and by some, in a loop that fills several journals. LDS is all zeros before and after.
typedef u32 u32x4 __attribute__((ext_vector_type(4)));
struct Triple { u32 x, y, z; };

template <class T> DEVICE static inline __attribute__((always_inline)) void pass(T *shared, T *global, u32 round) {
  u32 t = ITEM(x);
  shared[t * 5 % 128] = global[t] + T(round + 1);
  BARRIER();
  if (t < 70 - round) global[t] = shared[t] + shared[t + 32];
  if (t % 3 == 0) global[128 + t / 3] = shared[127 - t];
  BARRIER();
  u32 scattered = (t + round + GROUP(x)) * (t + 77) * 2654435761u >> 25;
  if (t != round) shared[t] = global[scattered];
  if (t % 5 != round) __atomic_fetch_add((u32 *)(shared + 128) + scattered % 32, t, __ATOMIC_RELAXED);
  BARRIER();
  u32 permuted = (t * (2 * (round + GROUP(x)) + 1) ^ t * (2 * (round + GROUP(x)) + 1) % 128 >> 3) % 128;
  if (t != round + 9) global[permuted] = shared[scattered];
  BARRIER();
  shared[permuted] = T(t);
  BARRIER();
  shared[t] = shared[t + 128] = T(0);
  BARRIER();
}

KERNEL widths(u32x4 *buffer, u32 rounds, const u32x4 *__restrict table) {
  SHARED u32x4 shared[256];
  u32x4 *global = buffer + 256 * GROUP(x);
  for (u32 round = 0; round < rounds; round++) {
    pass((u8 *)shared, (u8 *)global, round);
    pass((u16 *)shared, (u16 *)global, round);
    pass((u32 *)shared, (u32 *)global, round);
    pass((u64 *)shared, (u64 *)global, round);
    pass(shared, global, round);
    ((Triple *)shared)[ITEM(x)] = ((Triple *)global)[127 - ITEM(x)];
    BARRIER();
    if (ITEM(x) < 70 - round) ((Triple *)global)[ITEM(x)] = ((Triple *)shared)[ITEM(x) + 1];
    BARRIER();
    shared[ITEM(x)] = 0;
    BARRIER();
    if (ITEM(x) % 7 != round) __atomic_fetch_add((u32 *)(global + 240) + ITEM(x) * ITEM(x) % 61, round, __ATOMIC_RELAXED);
    if (ITEM(x) / 8 == 9) global[200 + ITEM(x) % 8 + round * 8] = table[__builtin_amdgcn_readfirstlane(GROUP(x) + round)]; // a scalar load
  }
}
