// A second family, for 64 workgroups of 128 work-items: narrow, sparse and repeated stores, atomic adds and early returns.

HELPER u32 choose(u32 &seed, u32 base) {
  seed = seed * 1664525 + 1013904223;
  return (seed >> 16) % base;
}

HELPER void apart() { asm volatile("" ::: "memory"); }

// A stray choice is the next workgroup's or wave's element, in one late workgroup.
HELPER u32 element(u32 &seed) {
  u32 way = choose(seed, 12), late = GROUP(x) == 40 + choose(seed, 20);
  return way == 0 && late ? ID(x) + 128 : way == 1 && late ? ID(x) ^ 64 : ID(x);
}

KERNEL narrow(PARAMETERS) {
  u32 seed = removed, odd = choose(seed, 4), value = in[ID(x)];
  u8 *bytes = (u8 *)work + odd;
  for (u32 channel = 0; channel < 3; channel++) bytes[3 * element(seed) + channel] = value >> channel | 1, apart();
  if (choose(seed, 2)) ((u16 *)out)[element(seed) + odd] = bytes[3 * element(seed) + 1];
  if (choose(seed, 2) && (choose(seed, 2) ? value & 4 : ITEM(x) % 64 == 63)) out[8192 + element(seed)] = value;
  if (choose(seed, 8) == 0 && ID(x) == 5000) bytes[3 * (ID(x) + 120 + choose(seed, 2)) - 1] = 0;
}

KERNEL repeated(PARAMETERS) {
  u32 seed = removed, i = ID(x), restores = choose(seed, 2);
  if (GROUP(x) == 3 + choose(seed, 400)) out[i] = work[i ^ (choose(seed, 2) ? 64 : 4096)];
  work[i] = choose(seed, 2), apart();
  _Pragma("nounroll") for (u32 k = 0, trips = choose(seed, 4); k < trips; k++) work[i] += in[i + 128 * k], apart();
  if (choose(seed, 3) == 0) work[element(seed)] = i + 5, apart();
  if (restores) work[i] = 0, apart();
  if (choose(seed, 2)) out[i] = work[element(seed)];
  if (choose(seed, 2)) {
    sync();
    if (choose(seed, 2)) work[element(seed)] = i + 9;
  }
  if (choose(seed, 4) == 0 && GROUP(x) == 63) out[i] = work[i - 128 * (1 + choose(seed, 50))];
}

KERNEL adding(PARAMETERS) {
  u32 seed = removed, bins = 64 << choose(seed, 7), who = choose(seed, 3) * 30;
  if (choose(seed, 4) == 0 && GROUP(x) == who) work[ITEM(x)] = 0, sync();
  add(&work[in[ID(x)] % bins], 1u);
  if (choose(seed, 4) == 0 && GROUP(x) == 62) add(&work[bins + ITEM(x)], 1u);
  if (choose(seed, 3) == 0 && GROUP(x) == who) out[ITEM(x)] = work[choose(seed, 2) * bins + ITEM(x)];
}

KERNEL returning(PARAMETERS) {
  SHARED u32 tile[128];
  u32 seed = removed, t = ITEM(x), late = GROUP(x) == 40 + choose(seed, 20), end = 64 + choose(seed, 4) * 16;
  if (choose(seed, 4) == 0 && late) tile[t] = 1;
  if (t >= end) return;
  tile[t] = t;
  sync();
  u32 value = tile[(t + 70) % (late ? 128 : end)];
  if (choose(seed, 3) != 0 || !late || t % 4 != 3) sync();
  for (u32 k = choose(seed, 3); k > 0; k--) sync();
  tile[t] = value;
  if (choose(seed, 6) != 0 || !late) sync();
  out[ID(x)] = tile[end - 1 - t];
}
