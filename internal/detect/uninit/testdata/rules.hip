// Each kernel runs as one workgroup of 128, and its name begins with the use that it makes of an undefined value.
// With bug set, fresh has never been written. Without it, fresh holds small numbers. A silent kernel is always correct.
#define CASE(name, T) KERNEL name(T *fresh, T *out, u32 bug)
#define T_ ITEM(x)
#define ATOMIC(operation, ...) __atomic_##operation(__VA_ARGS__, __ATOMIC_RELAXED)
#define OPAQUE(x) asm volatile("" : "+v"(x))
typedef _Float16 f16;
typedef f16 f16x2 __attribute__((ext_vector_type(2)));
typedef f32 f32x4 __attribute__((ext_vector_type(4)));

static DEVICE __attribute__((noinline)) u32 passed(u32 x) { return x; }

CASE(branch_lanes, i32) { if (fresh[T_] < 3) out[T_] = 1; }
CASE(branch_float, f32) { if (fresh[T_] > 0) out[T_] = 1; }
CASE(branch_byte, u8) { if (fresh[T_] == 7) out[T_] = 1; }
CASE(branch_uniform, u32) { if (fresh[bug] == 3) for (u32 i = 0; i < bug + 2; i++) ((volatile u32 *)out)[T_] = i; }
CASE(branch_one_lane, u32) { u32 x = fresh[T_]; if ((T_ == 77 ? x : T_) < 100) out[T_] = 1; }
CASE(branch_flag, u32) { volatile bool large = fresh[T_] > 3; if (large) out[T_] = 1; }
CASE(branch_called, u32) { if (passed(fresh[T_]) & 4) out[T_] = 1; }

CASE(address_load, u32) { out[T_] = out[128 + (fresh[T_] & 63)]; }
CASE(address_store, u32) { out[fresh[T_] & 127] = 1; }
CASE(address_scalar, u32) { out[T_] = out[128 + (fresh[bug] & 63)]; }
CASE(address_lds, u32) {
  SHARED u32 table[128];
  table[T_] = T_;
  BARRIER();
  out[T_] = table[fresh[T_] & 127];
}
CASE(address_private, u32) {
  u32 table[64];
  for (u32 i = 0; i < 64; i++) table[i] = i * T_ + bug;
  out[T_] = table[fresh[T_] & 63];
}

CASE(store_sum, u32) { fresh[T_] += 1; }
CASE(store_volatile, u32) { ((volatile u32 *)fresh)[T_] += 1; }
CASE(store_times_zero, f32) { fresh[T_] = T_ + (f32)(bug >> 8) * fresh[T_]; }
CASE(store_double, f64) { out[T_] = fresh[T_] * 3; }
CASE(store_wide, u64) { out[T_] = fresh[T_] * fresh[T_ + 1]; }
CASE(store_half, f16) { out[T_] = fresh[T_] + (f16)1; }
CASE(store_pair, f16x2) { out[T_] = fresh[T_] * (f16)3; }
CASE(store_byte, u8) { out[T_] = fresh[T_] + 1; }
CASE(store_doubled, u32) { out[T_] = fresh[T_] * 2; }
CASE(store_converted, f32) { out[T_] = (i32)fresh[T_]; }
CASE(store_greatest, i32) { out[T_] = __builtin_elementwise_max(fresh[T_], 5); }
CASE(store_compared, u32) { out[T_] = fresh[T_] < 9; }
CASE(store_last_of_four, f32x4) { out[T_].x = fresh[T_].w + 1; }
CASE(store_shuffled, u32) {
  u32 x = fresh[T_];
  out[T_] = 1 + __builtin_amdgcn_ds_bpermute(20, T_ == 5 ? x : 0);
}
CASE(store_through_lds, f32) {
  SHARED f32 tile[128];
  tile[T_] = fresh[T_] * 2;
  BARRIER();
  out[T_] = tile[127 - T_];
}
CASE(store_lds_half_written, f32) {
  SHARED f32 tile[128];
  if (T_ < 127 || !bug) tile[T_] = T_;
  BARRIER();
  out[T_] = tile[127 - T_] + 1;
}
CASE(store_lds_one_byte, u32) {
  SHARED u32 words[128];
  for (u32 i = 0; i < 4 - bug; i++) ((u8 *)&words[T_])[i] = T_;
  BARRIER();
  out[T_] = words[127 - T_] + 1;
}
CASE(store_lds_counter, u32) {
  SHARED u32 counts[128];
  if (T_ >= bug) counts[T_] = 0;
  BARRIER();
  ATOMIC(fetch_add, &counts[T_ % 4], 1);
  BARRIER();
  out[T_] = counts[T_];
}
CASE(store_private_short, u32) {
  u32 values[100];
  for (u32 i = 0; i < 100 - bug; i++) values[i] = i * T_;
  out[T_] = values[T_ % 100] + 1;
}

CASE(atomic_counter, u32) { ATOMIC(fetch_add, &fresh[T_ % 4], 1); }
CASE(atomic_operand, u32) { ATOMIC(fetch_add, &out[0], fresh[T_]); }
CASE(atomic_greatest, u64) { ATOMIC(fetch_max, &fresh[0], (u64)T_); }
CASE(atomic_flags, u32) { ATOMIC(fetch_or, &fresh[T_], 4); }
CASE(atomic_lock, u32) { u32 free = 0; __atomic_compare_exchange_n(&fresh[T_], &free, 1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED); }

struct Padded { u8 tag; u16 count; u32 flags : 3, mode : 7; f64 weight; };

CASE(silent_copy, f32x4) { out[T_] = fresh[T_]; }
CASE(silent_padding, Padded) {
  SHARED Padded tile[128];
  fresh[T_].tag = T_, fresh[T_].count = 2, fresh[T_].flags = 1, fresh[T_].mode = T_, fresh[T_].weight = 3;
  BARRIER();
  tile[T_] = fresh[127 - T_];
  BARRIER();
  Padded p = tile[(T_ + 1) % 128];
  p.count += p.tag, p.weight *= p.flags + p.mode;
  if (p.mode > 5 && p.tag != 9) out[T_] = p;
}
CASE(silent_private_padding, Padded) {
  Padded few[20];
  for (u32 i = 0; i < 20; i++) few[i].tag = i, few[i].count = T_, few[i].flags = 1, few[i].mode = i, few[i].weight = i;
  out[T_] = few[T_ % 20];
  out[T_].count += few[T_ % 7].mode;
}
CASE(silent_masked, u32) {
  ((volatile u8 *)&fresh[T_])[1] = T_;
  BARRIER();
  u32 word = fresh[127 - T_];
  OPAQUE(word);
  if (word & 0x100) out[(word >> 8) & 127] = (word & 0xff00) + 1;
}
CASE(silent_low_half, u32) {
  *(volatile u16 *)&fresh[T_] = T_;
  BARRIER();
  u32 word = fresh[127 - T_];
  OPAQUE(word);
  ((u16 *)out)[T_] = word * word + (word << 3) - 5;
}
CASE(silent_one_of_a_pair, f16x2) {
  *(volatile f16 *)&fresh[T_] = 2;
  BARRIER();
  f16x2 squared = fresh[127 - T_] * fresh[127 - T_];
  OPAQUE(squared);
  ((f16 *)out)[T_] = squared.x;
}
CASE(silent_dropped, f32) {
  if (T_ < 50) fresh[T_] = T_;
  BARRIER();
  f32 x = fresh[127 - T_] * 3 + 1;
  OPAQUE(x);
  out[T_] = 127 - T_ < 50 ? x : 0;
  if (127 - T_ < 50) out[128 + T_] = x;
}
CASE(silent_guarded_condition, i32) {
  if (T_ < 50) fresh[T_] = T_;
  BARRIER();
  i32 x = fresh[127 - T_];
  if ((127 - T_ < 50) & (x > 3)) out[T_] = 1;
}
CASE(silent_times_integer_zero, u32) { out[T_] = fresh[T_] * (bug >> 8) + 1; }
CASE(silent_other_lanes, u32) {
  u32 x = fresh[T_];
  x = T_ % 32 == 5 ? T_ : x;
  out[T_] = __builtin_amdgcn_ds_bpermute(20, x) + __builtin_amdgcn_readlane(x, 5);
}
CASE(silent_overwritten, u32) {
  volatile u32 x = fresh[T_] + 1;
  x = 3;
  out[T_] = x * 3;
}
CASE(silent_storing_the_pattern, u32) {
  fresh[T_] = 0x81a382d7;
  BARRIER();
  out[T_] = fresh[127 - T_] + 1;
}
CASE(silent_exchanged, u32) {
  ATOMIC(exchange_n, &fresh[T_], T_);
  BARRIER();
  out[T_] = fresh[127 - T_] + 1;
}
CASE(silent_narrow_atomics, u8) {
#if __clang_major__ > 15
  if (T_ < 8) fresh[4 * T_ + 1] = 0;
  BARRIER();
  ATOMIC(fetch_add, &fresh[T_ % 8 * 4 + 1], 1);
  ATOMIC(fetch_or, &fresh[T_ % 8 * 4 + 1], 0x80);
  ATOMIC(exchange_n, &fresh[T_ % 8 * 4 + 66], 3);
#endif
}
CASE(silent_published_total, u32) {
  if (T_ == 0) {
    ATOMIC(store_n, &out[1], fresh[0] + 1);
    out[2] = ATOMIC(load_n, &out[0]);
  }
}
// As in a look-back scan: every lane has a flag, but only the first has a value, and only its result is kept.
static DEVICE u32 look_back(u32 *state) {
  state[T_] = T_ == 0;
  if (T_ == 0) state[128] = 5;
  BARRIER();
  while (ATOMIC(load_n, &state[T_]) == 2) {}
  return ATOMIC(load_n, &state[128 + T_]);
}
CASE(silent_message_of_nobody, u32) {
  u32 value = look_back(fresh);
  if (value > 3) OPAQUE(value);
  if (T_ == 0) *out = value;
}
CASE(address_from_message, u32) { out[look_back(fresh) & 127] = 1; }
CASE(branch_on_later_poll, u32) {
  if (T_ == 0) fresh[0] = 1;
  BARRIER();
#pragma nounroll
  for (u32 i = 0; i < bug + 1; i++)
    if (ATOMIC(load_n, &fresh[i]) > 3) out[T_] = 1;
}
CASE(silent_after_a_branch_of_none, u32) {
  u32 x = fresh[T_];
  if (bug > 1 && x > 3) out[x] = x + 1;
}

// The last k of the 16 rows of A are unwritten, and so are those rows of the product. Each lane stores those below a limit.
static DEVICE void product(f32 *fresh, f32 *out, u32 k, u32 limit) {
  if (T_ % 16 < 16 - k) fresh[T_] = 1;
  BARRIER();
  f32 a = fresh[T_ ^ 64];
#if defined __GFX9__
  f32x4 rows = __builtin_amdgcn_mfma_f32_16x16x4f32(a, 2, f32x4{}, 0, 0, 0);
  for (u32 i = 0; i < 4; i++)
    if (T_ % 64 / 16 * 4 + i < limit) out[4 * T_ + i] = rows[i];
#elif defined __GFX11__
  typedef f16 f16x16 __attribute__((ext_vector_type(16)));
  typedef f32 f32x8 __attribute__((ext_vector_type(8)));
  f32x8 rows = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(f16x16{(f16)a}, f16x16{2}, f32x8{});
  for (u32 i = 0; i < 8; i++)
    if (2 * i + T_ % 32 / 16 < limit) out[8 * T_ + i] = rows[i];
#else
  if (T_ % 16 < limit) out[T_] = 2 * a;
#endif
}
CASE(store_matrix_row, f32) { product(fresh, out, 1, 16); }
CASE(silent_matrix_padding, f32) { product(fresh, out, 5, 11); }
