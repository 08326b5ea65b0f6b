// A family of kernels whose workgroups are alike, for 64 of 128 work-items. Removed seeds the choice of one.

HELPER u32 choose(u32 &seed, u32 base) {
  seed = seed * 1664525 + 1013904223;
  return (seed >> 16) % base;
}

// Most choices stay within the work-item's own element. The others stray in one late workgroup, or in all.
HELPER u32 element(u32 &seed, u32 layout) {
  u32 t = ITEM(x), g = GROUP(x), way = choose(seed, 16);
  g += way == 0 && g == 50;
  t ^= way == 1 && g >= 40 ? 64 : 0;
  u32 i = layout == 0 ? g * 128 + t : layout == 1 ? t / 16 * 1024 + g * 16 + t % 16 : t * 64 + g;
  return way == 2 ? i + 8192 : way == 3 && g == 60 ? i + 1 : i;
}

KERNEL alike(PARAMETERS) {
  SHARED u32 tile[192];
  u32 *bins = tile + 128;
  u32 t = ITEM(x), g = GROUP(x), seed = removed, layout = choose(seed, 3);
  u32 value = work[element(seed, layout)];
  u32 scattered = (ID(x) * ID(x) * 2654435761u >> 9) % 4096;
  value += (choose(seed, 4) == 0 && g == 55 ? work : in)[scattered];
  u32 shuffled = (t * (2 * g + 1) ^ t * (2 * g + 1) % 64 >> 3) % 64 + t / 64 * 64; // within the wave
  tile[choose(seed, 2) ? t : shuffled] = value;
  if (choose(seed, 4) == 0) bins[t % 64] = choose(seed, 2) && g == 57 ? t : 0;
  else if (t < 64) bins[t] = 0;
  if (choose(seed, 8) != 0 || g < 45) sync();
  value += tile[t ^ 64];
  if (choose(seed, 2)) value += work[element(seed, layout)];
  if (choose(seed, 2)) add(&bins[scattered % 64] - (choose(seed, 4) == 0 && g == 59 ? 64 : 0), 1u);
  if (choose(seed, 8) == 0 && g == 58) value += bins[t % 64];
  work[element(seed, layout)] = choose(seed, 2) ? value : 7;
  if (choose(seed, 2)) {
    sync();
    if (choose(seed, 2)) work[element(seed, layout)] = 9;
  }
  if (choose(seed, 4) == 0) in[8192 + g * 128 + (shuffled ^ (choose(seed, 4) == 0 && g == 62 && t == 9 ? 128 : 0))] = t;
  if (choose(seed, 8) == 0) value = in[8192 + g * 128 + (choose(seed, 2) && g == 47 ? t ^ 64 : t)], out[8192 + ID(x)] = value;
  if (choose(seed, 3) == 0) out[ID(x)] = work[element(seed, layout)];
  if (choose(seed, 4) == 0) { // in one workgroup, the second wave stores what the first loads
    if (t < 64) out[ID(x)] = out[8192 + g * 64 + t];
    wave_sync();
    if (t >= 64) out[(g == 61 ? 8128 : 12224) + g * 64 + t] = t;
  }
}
