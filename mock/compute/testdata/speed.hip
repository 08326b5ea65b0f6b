// The kernels that speed is measured on. Each has a twin in speed_twins.cpp.

KERNEL empty() {}

KERNEL saxpy(const f32 *x, f32 *y, i32 n) {
  i32 i = ID(x);
  if (i < n) y[i] = 0.5f * x[i] + y[i];
}

KERNEL stencil(const f32 *in, f32 *out, i32 n) {
  i32 x = ID(x), y = ID(y), i = y * n + x;
  if (x > 0 && x < n - 1 && y > 0 && y < n - 1) out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

KERNEL multiply(const f32 *a, f32 *c, i32 n) {
  const f32 *b = a + n * n;
  i32 column = ID(x), row = ID(y);
  if (row >= n || column >= n) return;
  f32 sum = 0;
  for (i32 k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

KERNEL reduce(const f32 *in, f32 *out, i32 n) {
  SHARED f32 partial[256];
  u32 item = ITEM(x);
  i32 i = ID(x);
  partial[item] = i < n ? in[i] : 0;
  BARRIER();
  for (u32 half = SIZE(x) / 2; half > 0; half /= 2) {
    if (item < half) partial[item] += partial[item + half];
    BARRIER();
  }
  if (item == 0) out[GROUP(x)] = partial[0];
}

KERNEL divergent(const f32 *, f32 *out, i32 n) {
  i32 i = ID(x), steps = 0;
  if (i >= n) return;
  for (u32 x = i + 1; x != 1 && steps < 1000; steps++) x = x % 2 ? 3 * x + 1 : x / 2;
  out[i] = steps;
}
