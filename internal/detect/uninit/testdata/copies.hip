// Kernels that move dwords about, with 64 workgroups of 128, in buffers of 32,768 dwords and a few.
typedef u32 u32x2 __attribute__((ext_vector_type(2), aligned(4)));
typedef u32 u32x4 __attribute__((ext_vector_type(4), aligned(4)));
struct Triple { u32 x, y, z; };
#define COPY(name) KERNEL name(u32 *from, u32 *to, u32 *__restrict other, u32 shift)
#define PERMUTED(i) (((i) * 2654435761u ^ ((i) * 2654435761u % 8192) >> 5) % 8192)

COPY(words) { to[ID(x) + shift] = from[ID(x)]; }
COPY(pairs) { ((u32x2 *)to)[ID(x) ^ 1] = ((u32x2 *)(from + shift))[ID(x)]; }
COPY(triples) { ((Triple *)to)[ID(x)] = ((Triple *)(from + shift))[ID(x)]; }
COPY(quads) { if (ITEM(x) % 32 < 20) ((u32x4 *)(to + shift))[ID(x)] = ((u32x4 *)from)[ID(x)]; }
COPY(some_lanes) { if (ITEM(x) % 64 > GROUP(x) / 2) to[ID(x)] = from[ID(x) + shift]; }
COPY(broadcast) { to[ID(x)] = from[ID(x) / 4 + shift]; }
COPY(gather) { to[ID(x)] = from[PERMUTED(ID(x)) + shift]; }
COPY(scatter) { to[PERMUTED(ID(x)) + shift] = from[ID(x)]; }
COPY(swap) { u32 a = from[ID(x)], b = to[ID(x) + shift]; from[ID(x)] = b, to[ID(x) + shift] = a; }
COPY(loop) { _Pragma("nounroll") for (u32 i = ID(x); i < 32768; i += 8192) to[i + shift] = from[i]; }
COPY(rows) { to[ID(x) / 16 * 21 + ID(x) % 16 + shift] = ID(x); }

// In one workgroup the second load finds marks, and the wave stops with the first one's on their way.
COPY(stops_between) {
  u32 moved = from[ID(x)];
  asm volatile("" ::: "memory");
  u32 masked = (GROUP(x) == 50 ? from : other)[ID(x) + 8192] & shift;
  asm volatile("" ::: "memory");
  to[ID(x)] = moved, to[ID(x) + 8192] = masked;
}

// These use what they copy, in one late workgroup.
COPY(uses_too) { u32 moved = from[ID(x)]; to[ID(x)] = moved; if (GROUP(x) == 50) other[ID(x)] = moved + 1; }

COPY(reads_back) {
  to[ID(x)] = from[GROUP(x) > 20 ? ID(x) : 0];
  BARRIER();
  other[ID(x)] = to[GROUP(x) == 50 ? ID(x) ^ 64 : 0] + 1;
}
