// Kernels that do little but access memory, in the ways that cost the detector most.

KERNEL tiled(const f32 *a, f32 *c, i32 n) {
  SHARED f32 left[16][16], right[16][16];
  const f32 *b = a + n * n;
  i32 x = ITEM(x), y = ITEM(y), column = ID(x), row = ID(y);
  f32 sum = 0;
  for (i32 tile = 0; tile < n; tile += 16) {
    left[y][x] = a[row * n + tile + x], right[y][x] = b[(tile + y) * n + column];
    BARRIER();
    for (i32 k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
    BARRIER();
  }
  c[row * n + column] = sum;
}

KERNEL transpose(const f32 *in, f32 *out, i32 n) {
  SHARED f32 tile[16][17];
  i32 x = ITEM(x), y = ITEM(y);
  tile[x][y] = in[ID(y) * n + ID(x)];
  BARRIER();
  out[(GROUP(x) * 16 + y) * n + GROUP(y) * 16 + x] = tile[y][x];
}

KERNEL gather(const f32 *in, f32 *out, i32 n) {
  u32 i = ID(x);
  out[i] = in[(i * i * 2654435761u >> 7) & (n - 1)];
}

KERNEL histogram(const f32 *in, f32 *out, i32 n) {
  SHARED u32 bins[256];
  bins[ITEM(x)] = 0;
  BARRIER();
  for (i32 i = ID(x); i < 64 * n; i += n) __atomic_fetch_add(&bins[(u32)in[i]], 1, __ATOMIC_RELAXED);
  BARRIER();
  __atomic_fetch_add((u32 *)out + ITEM(x), bins[ITEM(x)], __ATOMIC_RELAXED);
}
