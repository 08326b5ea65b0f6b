// What HIP's headers would give. Unoptimised code calls these, as it does HIP's.
#define AGENT __HIP_MEMORY_SCOPE_AGENT
#define WORKGROUP __HIP_MEMORY_SCOPE_WORKGROUP
#define HELPER DEVICE static inline
typedef u32 u32x4 __attribute__((ext_vector_type(4)));

HELPER void sync() { BARRIER(); }
HELPER void fence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
HELPER void block_fence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
HELPER void wave_sync() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "wavefront"), __builtin_amdgcn_wave_barrier(); }
template <class T> HELPER T add(T *p, T value) { return __hip_atomic_fetch_add(p, value, __ATOMIC_RELAXED, AGENT); }
HELPER u32 maximum(u32 *p, u32 value) { return __hip_atomic_fetch_max(p, value, __ATOMIC_RELAXED, AGENT); }
HELPER u32 exchange(u32 *p, u32 value) { return __hip_atomic_exchange(p, value, __ATOMIC_RELAXED, AGENT); }
HELPER u32 compare_swap(u32 *p, u32 expected, u32 value) {
  __hip_atomic_compare_exchange_strong(p, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED, AGENT);
  return expected;
}

// Every kernel has this signature. in holds distinct numbers, and out and work zeros.
#define PARAMETERS u32 *in, u32 *out, u32 *work, u32 removed
#define IDS u32 t = ITEM(x), g = GROUP(x), i = g * 256 + t, groups = 4
