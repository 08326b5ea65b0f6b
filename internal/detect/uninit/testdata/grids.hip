// Kernels of many workgroups, in only one of which anything is wrong.

KERNEL late_gap(u32 *out, u32 group, u32 gap) {
  SHARED u32 tile[131];
  u32 t = ITEM(x);
  if (GROUP(x) != group || t + 3 != gap) tile[t + 3] = t;
  if (t < 3 && (GROUP(x) != group || t != gap)) tile[t] = t;
  BARRIER();
  out[ID(x)] = tile[t] + tile[t + 3];
}

typedef u32 u32x2 __attribute__((ext_vector_type(2)));

KERNEL copy(const u32x2 *from, u32x2 *to) { to[ID(x) ^ 1] = from[ID(x)]; }

KERNEL use(const u32 *from, u32 *out, u32 at) { if (ID(x) == 0) *out = from[at] + 1; }
