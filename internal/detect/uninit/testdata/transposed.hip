// The last column of each tile of 4×16 elements is never written.
typedef short i16x4 __attribute__((ext_vector_type(4)));

KERNEL column_sums(i32 *out, u32 columns) {
  SHARED __attribute__((aligned(8))) short tiles[256];
  u32 t = ITEM(x);
  for (u32 i = t; i < 256; i += 64)
    if (i % 16 < 15) tiles[i] = i;
  BARRIER();
  i16x4 column = __builtin_amdgcn_ds_read_tr16_b64_v4i16((__attribute__((address_space(3))) i16x4 *)&tiles[4 * t]);
  i32 sum = column.x + column.y + column.z + column.w;
  if (t % 16 < columns) out[t] = sum;
}
