// Correct kernels for workgroups of 128, on n elements that do not fill the last one. Each INIT
// is an initialisation that the kernel needs, and the instance for that number leaves it out.
#define INIT(number, ...) { if constexpr (skip != number) { __VA_ARGS__; } }
#define ALGORITHM(name) template <int skip> static DEVICE void name(const u32 *in, u32 *out, u32 n)
#define INSTANCE(name, skip) KERNEL name##_##skip(const u32 *in, u32 *out, u32 n) { name<skip>(in, out, n); }
#define T_ ITEM(x)
#define FLOATS(p) ((f32 *)(p))

ALGORITHM(reduce) {
  SHARED u32 partial[128];
  if (ID(x) < n) INIT(1, partial[T_] = in[ID(x)])
  if (ID(x) >= n) INIT(2, partial[T_] = 0)
  BARRIER();
  for (u32 half = 64; half > 0; half /= 2) {
    if (T_ < half) partial[T_] += partial[T_ + half];
    BARRIER();
  }
  if (T_ == 0) __atomic_fetch_add(out, partial[0], __ATOMIC_RELAXED);
}
INSTANCE(reduce, 0) INSTANCE(reduce, 1) INSTANCE(reduce, 2)

ALGORITHM(maximum) {
  SHARED u32 ofWave[8];
  if (T_ >= 2 && T_ < 8) INIT(1, ofWave[T_] = 0)
  u32 most = ID(x) < n ? in[ID(x)] : 0;
  for (u32 distance = 32; distance > 0; distance /= 2)
    most = __builtin_elementwise_max(most, (u32)__builtin_amdgcn_ds_bpermute(4 * (T_ ^ distance), most));
  if (T_ % 64 == 0) INIT(2, ofWave[T_ / 64] = most)
  BARRIER();
  for (u32 i = 0; i < 8; i++) most = __builtin_elementwise_max(most, ofWave[(T_ + i) % 8]);
  out[ID(x)] = most;
}
INSTANCE(maximum, 0) INSTANCE(maximum, 1) INSTANCE(maximum, 2)

ALGORITHM(scan) {
  SHARED u32 sums[64 + 128];
  if (T_ < 64) INIT(1, sums[T_] = 0)
  INIT(2, sums[64 + T_] = ID(x) < n ? in[ID(x)] : 0)
  for (u32 distance = 1; distance < 128; distance *= 2) {
    BARRIER();
    u32 before = sums[64 + T_ - distance];
    BARRIER();
    sums[64 + T_] += before;
  }
  if (ID(x) < n) out[ID(x)] = sums[64 + T_];
}
INSTANCE(scan, 0) INSTANCE(scan, 1) INSTANCE(scan, 2)

ALGORITHM(bitonic) {
  SHARED u32 keys[128];
  if (ID(x) < n) INIT(1, keys[T_] = in[ID(x)])
  if (ID(x) >= n) INIT(2, keys[T_] = 0)
  for (u32 run = 2; run <= 128; run *= 2)
    for (u32 distance = run / 2; distance > 0; distance /= 2) {
      BARRIER();
      u32 other = T_ ^ distance, a = keys[T_], b = keys[other];
      if (other > T_ && (a > b) == ((T_ & run) == 0)) keys[T_] = b, keys[other] = a;
    }
  BARRIER();
  out[ID(x)] = keys[T_];
}
INSTANCE(bitonic, 0) INSTANCE(bitonic, 1) INSTANCE(bitonic, 2)

ALGORITHM(counting_sort) {
  u32 counts[40], starts[40];
  INIT(1, for (u32 i = 0; i < 40; i++) counts[i] = 0)
  INIT(2, starts[0] = 0)
  if (ID(x) >= n / 4) return;
  for (u32 i = 0; i < 4; i++) counts[in[4 * ID(x) + i] % 40]++;
  for (u32 i = 1; i < 40; i++) starts[i] = starts[i - 1] + counts[i - 1];
  for (u32 i = 0; i < 4; i++) out[4 * ID(x) + (starts[in[4 * ID(x) + i] % 40]++ & 3)] = in[4 * ID(x) + i];
}
INSTANCE(counting_sort, 0) INSTANCE(counting_sort, 1) INSTANCE(counting_sort, 2)

ALGORITHM(histogram) {
  SHARED u32 bins[160];
  INIT(1, bins[T_] = 0)
  if (T_ < 32) INIT(2, bins[128 + T_] = 0)
  BARRIER();
  if (ID(x) < n) __atomic_fetch_add(&bins[in[ID(x)] % 160], 1, __ATOMIC_RELAXED);
  BARRIER();
  for (u32 i = T_; i < 160; i += 128) __atomic_fetch_add(&out[i], bins[i], __ATOMIC_RELAXED);
}
INSTANCE(histogram, 0) INSTANCE(histogram, 1) INSTANCE(histogram, 2)

// Each workgroup adds 8 rows of a product of 16 columns, whose depth of n / 16 ends in a partial tile.
ALGORITHM(tiled_product) {
  SHARED f32 a[8][8], b[8][17];
  u32 row = T_ / 16, column = T_ % 16, depth = n / 16;
  f32 sum = 0;
  for (u32 k = 0; k < depth; k += 8) {
    if (column < 8 && k + column < depth) INIT(1, a[row][column] = in[row * depth + k + column] % 9)
    if (column < 8 && k + column >= depth) INIT(2, a[row][column] = 0)
    if (k + row < depth) INIT(3, b[row][column] = in[(k + row) * 16 + column] % 9)
    if (k + row >= depth) INIT(4, b[row][column] = 0)
    BARRIER();
    for (u32 i = 0; i < 8; i++) sum += a[row][i] * b[i][column];
    BARRIER();
  }
  FLOATS(out)[ID(x)] += sum;
}
INSTANCE(tiled_product, 0) INSTANCE(tiled_product, 1) INSTANCE(tiled_product, 2) INSTANCE(tiled_product, 3) INSTANCE(tiled_product, 4)

ALGORITHM(stencil) {
  SHARED f32 line[130];
  INIT(1, line[1 + T_] = ID(x) < n ? in[ID(x)] : 0)
  if (T_ == 0) INIT(2, line[0] = ID(x) > 0 ? in[ID(x) - 1] : 0)
  if (T_ == 127) INIT(3, line[129] = ID(x) + 1 < n ? in[ID(x) + 1] : 0)
  BARRIER();
  FLOATS(out)[ID(x)] = line[T_] + line[T_ + 1] + line[T_ + 2];
}
INSTANCE(stencil, 0) INSTANCE(stencil, 1) INSTANCE(stencil, 2) INSTANCE(stencil, 3)
