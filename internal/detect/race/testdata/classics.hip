// Correct kernels for 4 workgroups of 256, from which a launch removes one barrier or atomic. Each of those is needed.
#define SYNC(n) if (removed != n) sync()
#define ADD(n, p, value) if (removed != n) add(p, value); else *(p) += value

KERNEL tree_reduction(PARAMETERS) { IDS;
  SHARED u32 s[256];
  s[t] = in[i];
  SYNC(1);
  for (u32 half = 128; half; half /= 2) {
    if (t < half) s[t] += s[t + half];
    SYNC(2);
  }
  if (t == 0) { ADD(3, out, s[0]); }
}

KERNEL interleaved_maximum(PARAMETERS) { IDS;
  SHARED u32 s[256];
  s[t] = in[i];
  for (u32 step = 1; step < 256; step *= 2) {
    SYNC(1);
    if (t % (2 * step) == 0 && s[t + step] > s[t]) s[t] = s[t + step];
  }
  SYNC(2);
  out[i] = in[i] - s[0];
}

KERNEL reduction_with_volatile_tail(PARAMETERS) { IDS;
  SHARED u32 s[256];
  s[t] = in[i];
  SYNC(1);
  if (t < 128) s[t] += s[t + 128];
  SYNC(2);
  volatile u32 *v = s;
  for (u32 half = 64; half && t < 64; half /= 2) v[t] += v[t + half];
  if (t == 0) out[g] = s[0];
}

KERNEL softmax(PARAMETERS) { IDS;
  SHARED u32 partial[4], most, total;
  if (t % 64 == 0) partial[t / 64] = in[i];
  SYNC(1);
  if (t == 0) for (u32 k = 0; k < 4; k++) most = k == 0 || partial[k] > most ? partial[k] : most;
  SYNC(2);
  u32 mine = most - in[i];
  if (t % 64 == 0) partial[t / 64] = mine;
  SYNC(3);
  if (t == 0) total = partial[0] + partial[1] + partial[2] + partial[3];
  SYNC(4);
  out[i] = mine * total;
}

KERNEL hillis_steele_scan(PARAMETERS) { IDS;
  SHARED u32 s[256];
  s[t] = in[i];
  for (u32 step = 1; step < 256; step *= 2) {
    SYNC(1);
    u32 left = t >= step ? s[t - step] : 0;
    SYNC(2);
    s[t] += left;
  }
  out[i] = s[t];
}

KERNEL blelloch_scan(PARAMETERS) { IDS;
  SHARED u32 s[512];
  u32 step = 1;
  s[t] = in[g * 512 + t], s[t + 256] = in[g * 512 + t + 256];
  for (u32 n = 256; n; n /= 2, step *= 2) {
    SYNC(1);
    if (t < n) s[step * (2 * t + 2) - 1] += s[step * (2 * t + 1) - 1];
  }
  if (t == 0) s[511] = 0;
  for (u32 n = 1; n < 512; n *= 2) {
    step /= 2;
    SYNC(2);
    if (t >= n) continue;
    u32 left = step * (2 * t + 1) - 1, right = left + step, held = s[left];
    s[left] = s[right], s[right] += held;
  }
  SYNC(3);
  out[g * 512 + t] = s[t], out[g * 512 + t + 256] = s[t + 256];
}

KERNEL bitonic_sort(PARAMETERS) { IDS;
  SHARED u32 s[256];
  s[t] = in[i];
  SYNC(1);
  if (t == 0) out[1024 + g] = s[255];
  SYNC(2);
  for (u32 size = 2; size <= 256; size *= 2)
    for (u32 step = size / 2; step; step /= 2) {
      u32 other = t ^ step;
      if (other > t && (s[t] > s[other]) == !(t & size)) { u32 held = s[t]; s[t] = s[other], s[other] = held; }
      SYNC(3);
    }
  out[i] = s[t];
}

KERNEL odd_even_sort(PARAMETERS) { IDS;
  u32 *keys = in + g * 512;
  for (u32 pass = 0; pass < 16; pass++) {
    u32 left = 2 * t + pass % 2;
    if (left < 511 && keys[left] > keys[left + 1]) { u32 held = keys[left]; keys[left] = keys[left + 1], keys[left + 1] = held; }
    SYNC(1);
  }
}

KERNEL counting_sort(PARAMETERS) { IDS;
  SHARED u32 counts[64], starts[64], sorted[256];
  u32 key = in[i] % 64;
  if (t < 64) counts[t] = 0;
  SYNC(1);
  ADD(2, &counts[key], 1u);
  SYNC(3);
  if (t == 0) for (u32 k = 0, total = 0; k < 64; k++) starts[k] = total, total += counts[k];
  SYNC(4);
  sorted[add(&starts[key], 1u) % 256] = key;
  SYNC(5);
  out[i] = sorted[t];
}

KERNEL histogram(PARAMETERS) { IDS;
  SHARED u32 bins[256];
  bins[t] = 0;
  SYNC(1);
  for (u32 k = i; k < 4096; k += 1024) { ADD(2, &bins[in[k] % 256], 1u); }
  SYNC(3);
  ADD(4, &out[t], bins[t]);
}

KERNEL tiled_product(PARAMETERS) { IDS;
  SHARED f32 a[16][16], b[16][16];
  u32 x = t % 16, y = t / 16, row = g / 2 * 16 + y, column = g % 2 * 16 + x;
  f32 sum = 0;
  for (u32 tile = 0; tile < 32; tile += 16) {
    a[y][x] = in[row * 32 + tile + x], b[y][x] = in[1024 + (tile + y) * 32 + column];
    SYNC(1);
    for (u32 k = 0; k < 16; k++) sum += a[y][k] * b[k][x];
    SYNC(2);
  }
  out[row * 32 + column] = sum;
}

KERNEL double_buffered_product(PARAMETERS) { IDS;
  SHARED u16 tiles[2][16][17];
  u32 x = t % 16, y = t / 16, sum = 0;
  tiles[0][y][x] = in[i];
  SYNC(1);
  for (u32 step = 0; step < 4; step++) {
    tiles[(step + 1) % 2][y][x] = in[i + 1024 * (step + 1)];
    for (u32 k = 0; k < 16; k++) sum += tiles[step % 2][y][k] * tiles[step % 2][k][x];
    SYNC(2);
  }
  out[i] = sum;
}

KERNEL transpose(PARAMETERS) { IDS;
  SHARED u64 tile[16][17];
  for (u32 k = i; k < 2048; k += 1024) {
    tile[t / 16][t % 16] = in[k];
    SYNC(1);
    out[k] = tile[t % 16][t / 16];
    SYNC(2);
  }
}

KERNEL jacobi(PARAMETERS) { IDS;
  SHARED u32 s[258];
  s[t + 1] = in[i + 1];
  if (t == 0) s[0] = in[i], s[257] = in[i + 257];
  for (u32 step = 0; step < 3; step++) {
    SYNC(1);
    u32 mean = (s[t] + s[t + 2]) / 2;
    SYNC(2);
    s[t + 1] = mean;
  }
  out[i] = s[t + 1];
}
