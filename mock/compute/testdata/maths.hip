// Each kernel applies one function of the device libraries, or one operator, to arrays.
#define APPLY(name, T, expression) \
  KERNEL name(const T *as, const T *bs, T *out) { T a = as[ID(x)], b = bs[ID(x)]; out[ID(x)] = expression; }
#define FUNCTION(name, T, ...) extern "C" DEVICE T __ocml_##name##_##T(__VA_ARGS__);
#define UNARY_OF(name, T) FUNCTION(name, T, T) APPLY(name##_##T, T, __ocml_##name##_##T(a))
#define BINARY_OF(name, T) FUNCTION(name, T, T, T) APPLY(name##_##T, T, __ocml_##name##_##T(a, b))
#define UNARY(name) UNARY_OF(name, f32) UNARY_OF(name, f64)
#define BINARY(name) BINARY_OF(name, f32) BINARY_OF(name, f64)

UNARY(sin) UNARY(cos) UNARY(exp) UNARY(log) UNARY(sqrt) UNARY(cbrt) UNARY(tanh) UNARY(erf) UNARY(round)
BINARY(pow) BINARY(atan2) BINARY(hypot) BINARY(fmod)
APPLY(divide_f32, f32, a / b)
APPLY(divide_f64, f64, a / b)
