// Support for generated kernels: operations that are defined for every input. Needs -fwrapv.
typedef _Float16 f16;
typedef u16 u16x2 __attribute__((ext_vector_type(2)));
typedef i16 i16x2 __attribute__((ext_vector_type(2)));
typedef f16 f16x2 __attribute__((ext_vector_type(2)));
typedef f32 f32x2 __attribute__((ext_vector_type(2)));
#define WORDS 32
#define FN static inline DEVICE
#define GENERIC template <class T> FN
#define WIDTH (8 * sizeof(T))
#define IS_FLOAT(T) ((T)0.5 != 0)

GENERIC T from(u64 raw) { T x; __builtin_memcpy(&x, &raw, sizeof x); return x + (T)0; }
GENERIC u64 bits(T x) { u64 raw = 0; __builtin_memcpy(&raw, &x, sizeof x); return x == x ? raw : 1; }
#define PAIR_BITS(T) FN u64 bits(T x) { return bits(x.x) << 32 | bits(x.y); }
PAIR_BITS(u16x2) PAIR_BITS(i16x2) PAIR_BITS(f16x2) PAIR_BITS(f32x2)

template <class T, class S> FN T to(S x) {
  if constexpr (IS_FLOAT(S) && !IS_FLOAT(T)) {
    f64 limit = (f64)(1ul << (WIDTH - 1));
    if (!((f64)x < limit && (f64)x > ((T)-1 < 0 ? -limit : 0))) return 7;
  }
  if constexpr (IS_FLOAT(T) && sizeof(T) == 2) return (T)(f32)x;
  return (T)x;
}
template <class T, class A, class B> FN T pair(A a, B b) {
  T p = {};
  auto element = p.x;
  p.x = to<decltype(element)>(a), p.y = to<decltype(element)>(b);
  return p;
}
GENERIC T pick(bool c, T a, T b) { return c ? a : b; }
GENERIC __attribute__((noinline)) T called(T a, T b) { return a < b ? a - b : a * b; }

GENERIC T shl(T a, T n) { return (u64)a << (n & (WIDTH - 1)); }
GENERIC T shr(T a, T n) { return a >> (n & (WIDTH - 1)); }
GENERIC T rotate(T a, T n) { return WIDTH == 64 ? __builtin_rotateleft64(a, n) : __builtin_rotateleft32(a, n); }
GENERIC T quotient(T a, T b) { return b == 0 || b == (T)-1 ? a : a / b; }
GENERIC T remainder(T a, T b) { return b == 0 || b == (T)-1 ? a : a % b; }
GENERIC T least(T a, T b) { return a < b ? a : b; }
GENERIC T most(T a, T b) { return a > b ? a : b; }
GENERIC T high(T a, T b) { return (unsigned __int128)a * (unsigned __int128)b >> WIDTH; }
GENERIC T ones(T a) { return WIDTH == 64 ? __builtin_popcountl(a) : __builtin_popcount(a); }
GENERIC T leading(T a) { return !a ? -1 : WIDTH == 64 ? __builtin_clzl(a) : __builtin_clz(a); }
GENERIC T trailing(T a) { return !a ? -1 : WIDTH == 64 ? __builtin_ctzl(a) : __builtin_ctz(a); }
GENERIC T saturating_add(T a, T b) { T r; return __builtin_add_overflow(a, b, &r) ? (T)-1 : r; }
GENERIC T saturating_sub(T a, T b) { T r; return __builtin_sub_overflow(a, b, &r) ? (T)0 : r; }

#define FLOAT_FN(name, parameters, single, twice) \
  GENERIC T name parameters { if constexpr (sizeof(T) == 8) return twice; else return single; }
#define FLOAT_UNARY(name, builtin) FLOAT_FN(name, (T a), __builtin_##builtin##f(a), __builtin_##builtin(a))
FLOAT_UNARY(magnitude, fabs) FLOAT_UNARY(root, sqrt) FLOAT_UNARY(down, floor)
FLOAT_UNARY(up, ceil) FLOAT_UNARY(chop, trunc) FLOAT_UNARY(nearest, rint)
FLOAT_FN(fused, (T a, T b, T c), __builtin_fmaf(a, b, c), __builtin_fma(a, b, c))
// The GPU's half-precision division is not correctly rounded.
GENERIC T divide(T a, T b) { return sizeof(T) == 2 ? a * b : a / b; }
#if defined __HIP__ && __clang_major__ < 17
FLOAT_FN(scaled, (T a, i8 n), __builtin_amdgcn_ldexpf(a, n), __builtin_amdgcn_ldexp(a, n))
#else
FLOAT_FN(scaled, (T a, i8 n), __builtin_ldexpf(a, n), __builtin_ldexp(a, n))
#endif
// Adding zero hides which of two zeros was chosen.
FN f32 least(f32 a, f32 b) { return __builtin_fminf(a, b) + 0; }
FN f32 most(f32 a, f32 b) { return __builtin_fmaxf(a, b) + 0; }
FN f64 least(f64 a, f64 b) { return __builtin_fmin(a, b) + 0; }
FN f64 most(f64 a, f64 b) { return __builtin_fmax(a, b) + 0; }

#define EACH_TYPE(X) X(u8, 0) X(i8, 2) X(u16, 4) X(i16, 6) X(u32, 8) X(i32, 10) X(u64, 12) X(i64, 14) \
  X(f16, 16) X(f32, 18) X(f64, 20) X(u16x2, 22) X(i16x2, 24) X(f16x2, 26) X(f32x2, 28)
#define READ(T, n) T T##_0 = from<T>(in[n]); T T##_1 = from<T>(in[n + 1]);
#define WRITE(T, n) out[n] = bits(T##_0); out[n + 1] = bits(T##_1);
#define DEFINE(name, ...)                                                        \
  FN void name##_item(const u64 *in, const u64 *__restrict uniform, u64 *out) { \
    u64 hash = 0;                                                                \
    u32 few[12] = {}, many[80] = {};                                             \
    u8 bytes[71] = {};                                                           \
    EACH_TYPE(READ) __VA_ARGS__ EACH_TYPE(WRITE)                                 \
    out[30] = hash;                                                              \
    out[31] = few[in[30] % 12];                                                  \
  }                                                                              \
  ENTRY(name)

#ifdef __HIP__
#define ENTRY(name) \
  KERNEL name(const u64 *__restrict in, u64 *out) { name##_item(in + WORDS * ID(x), in, out + WORDS * ID(x)); }
#define MAIN(...)
#else
#include <stdio.h>
#define ENTRY(name)
#define MAIN(...)                                                       \
  int main() {                                                          \
    static u64 in[4096][WORDS], out[WORDS];                             \
    size_t items = fread(in, sizeof in[0], 4096, stdin);                \
    void (*kernels[])(const u64 *, const u64 *, u64 *) = {__VA_ARGS__}; \
    for (auto kernel : kernels)                                         \
      for (size_t i = 0; i < items; i++) {                              \
        kernel(in[i], in[0], out);                                      \
        fwrite(out, sizeof out, 1, stdout);                             \
      }                                                                 \
  }
#endif
