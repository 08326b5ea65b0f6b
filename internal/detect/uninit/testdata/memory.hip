KERNEL increment(u32 *words, u32 first) { words[first + ID(x)] += 1; }
KERNEL increment_bytes(u8 *bytes, u32 stride) { bytes[stride * ID(x)] += 1; }
KERNEL clear(u32 *words, u32 first) { words[first + ID(x)] = 0; }
KERNEL copy(u32 *to, const u32 *from) { to[ID(x)] = from[ID(x)]; }

KERNEL copy_tile(u32 *to) {
  SHARED u32 tile[64];
  if (ITEM(x) < 32) tile[ITEM(x)] = ITEM(x);
  BARRIER();
  to[ITEM(x)] = tile[ITEM(x) ^ 1];
}

KERNEL increment_either(u32 *even, u32 *odd) { (ID(x) % 2 ? odd : even)[ID(x)] += 1; }
