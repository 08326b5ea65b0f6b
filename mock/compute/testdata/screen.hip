// In each turn, each wave makes one access to its own part of LDS, which has a size. Some reach just into the next wave's.
typedef u32 u32x2 __attribute__((ext_vector_type(2)));
typedef u32 u32x4 __attribute__((ext_vector_type(4)));
#define INLINE DEVICE static inline __attribute__((always_inline))

INLINE u32 choose(u32 &seed, u32 base) {
  seed = seed * 1664525 + 1013904223;
  return (seed >> 12) % base;
}

template <class T> INLINE u32 access(u8 *part, u32 size, u32 seed, u32 lane) {
  u32 layout = choose(seed, 5), stores = choose(seed, 2), lanes = layout == 1 ? 1 + choose(seed, WAVE) : WAVE;
  u32 scrambled = lane == 0 ? 0 : lane == 1 ? 63 : (lane + seed) * (lane + 77) * 2654435761u >> 26;
  u32 index = layout < 2 ? lane : layout == 2 ? lane * 3 : layout == 3 ? scrambled : lane % 4 * (size / 4 / sizeof(T));
  u32 reach = sizeof(T) * (layout < 2 ? lanes : layout == 2 ? WAVE * 3 - 2 : layout == 3 ? 64 : 3 * (size / 4 / sizeof(T)) + 1);
  u32 place = choose(seed, 8), start = place < 3 ? 0 : place < 6 ? size - reach : place == 6 ? size - reach + sizeof(T) : (size - reach) / 32 * 16;
  T *at = (T *)(part + start) + index;
  if (lane >= lanes) return 0;
  if (stores) return *at = T(lane), 0;
  T loaded = *at;
  u32 sum = 0;
  for (u32 i = 0; i < sizeof(T); i += 4) sum += sizeof(T) < 4 ? *(u8 *)&loaded + ((u8 *)&loaded)[sizeof(T) - 1] : ((u32 *)&loaded)[i / 4];
  return sum;
}

KERNEL turns(u32 *out, u32 size, u32 turns) {
  extern SHARED __attribute__((aligned(16))) u8 lds[];
  u32 wave = __builtin_amdgcn_readfirstlane(ITEM(x) / WAVE), lane = ITEM(x) % WAVE, sum = 0;
  for (u32 turn = 0; turn < turns; turn++) {
    u32 seed = ((GROUP(x) * 64 + turn) * 16 + wave) * 2654435761u, width = choose(seed, 6);
    u8 *part = lds + wave * size;
    if (width == 0) sum += access<u8>(part, size, seed, lane);
    if (width == 1) sum += access<u16>(part, size, seed, lane);
    if (width == 2 || width == 3) sum += access<u32>(part, size, seed, lane);
    if (width == 4) sum += access<u32x2>(part, size, seed, lane);
    if (width == 5) sum += access<u32x4>(part, size, seed, lane);
    BARRIER();
  }
  out[ID(x)] = sum;
}
