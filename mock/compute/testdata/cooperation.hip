// Kernels whose work-items depend on each other, or on the host.
#define LOAD(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define STORE(p, value) __atomic_store_n(p, value, __ATOMIC_RELEASE)
#define ADD(p, value) __atomic_fetch_add(p, value, __ATOMIC_RELAXED)

KERNEL scan(u32 *values) {
  SHARED u32 sums[1024];
  u32 item = ITEM(x);
  sums[item] = values[ID(x)];
  for (u32 step = 1; step < SIZE(x); step *= 2) {
    BARRIER();
    u32 earlier = item >= step ? sums[item - step] : 0;
    BARRIER();
    sums[item] += earlier;
  }
  values[ID(x)] = sums[item];
}

KERNEL early_exit(u32 *out) {
  if (ITEM(x) >= 64) return;
  BARRIER();
  out[ITEM(x)] = 1;
}

struct Totals {
  u32 count, bits, toggled, wrapped;
  i32 least, most;
  u64 wide;
  f64 real;
  f32 single;
  u32 tickets;
};

template <class Place> DEVICE void contribute(Place *t, i32 i) {
  ADD(&t->count, 1);
  __atomic_fetch_or(&t->bits, 1u << i % 31, __ATOMIC_RELAXED);
  __atomic_fetch_xor(&t->toggled, i, __ATOMIC_RELAXED);
  __builtin_amdgcn_atomic_inc32(&t->wrapped, 99, __ATOMIC_RELAXED, "agent");
  __atomic_fetch_min(&t->least, 5 - i, __ATOMIC_RELAXED);
  __atomic_fetch_max(&t->most, 5 - i, __ATOMIC_RELAXED);
  ADD(&t->wide, (u64)i << 20);
  ADD(&t->real, 0.5);
  ADD(&t->single, 1.0f);
}

KERNEL global_atomics(Totals *t, u8 *taken) {
  contribute(t, ID(x));
  taken[ADD(&t->tickets, ID(x) < 1 << 30)] = 1;
}

KERNEL shared_atomics(Totals *out, u8 *taken) {
  SHARED Totals t;
  if (ITEM(x) == 0) t = Totals{};
  BARRIER();
  contribute(&t, ID(x));
  taken[ADD(&t.tickets, ID(x) < 1 << 30)] = 1;
  BARRIER();
  if (ITEM(x) == 0) *out = t;
}

#if __has_builtin(__builtin_amdgcn_wavefrontsize)
#define WAVE_SIZE __builtin_amdgcn_wavefrontsize()
#else
#define WAVE_SIZE __AMDGCN_WAVEFRONT_SIZE
#endif

// Each wave waits for the one after it, so all must be resident at once.
KERNEL relay(u32 *turn, u32 waves) {
  u32 mine = waves - 1 - ID(x) / WAVE_SIZE;
  while (LOAD(turn) != mine) {}
  STORE(turn, mine + 1);
}

KERNEL relay_in_lds(u32 *out) {
  SHARED u32 turn;
  turn = 0;
  BARRIER();
  u32 mine = (SIZE(x) - 1 - ITEM(x)) / WAVE_SIZE;
  while (LOAD(&turn) != mine) {}
  STORE(&turn, mine + 1);
  if (ITEM(x) == 0) *out = mine + 1;
}

KERNEL call_host(u32 *answer) {
  __builtin_amdgcn_s_sendmsg(1, 42);
  while (!LOAD(answer)) __builtin_amdgcn_s_sleep(1);
  STORE(answer, *answer + 1);
}

// Counts the most waves that were waiting for the host at one time.
KERNEL crowd(u32 *counts) {
  __builtin_amdgcn_s_sendmsg(1, 0);
  __atomic_fetch_max(&counts[1], ADD(&counts[0], 1) + 1, __ATOMIC_RELAXED);
  while (!LOAD(&counts[2])) __builtin_amdgcn_s_sleep(1);
  ADD(&counts[0], -1);
}

KERNEL gather(u32 *arrived, u32 waves) {
  ADD(arrived, 1);
  while (LOAD(arrived) != waves) {}
}

KERNEL wait_for(u32 *flag) { while (!LOAD(flag)) {} }
KERNEL set(u32 *flag) { STORE(flag, 1); }

#if !defined(__GFX11__) && !defined(__GFX12__)
KERNEL grid_init(u32 groups) { __builtin_amdgcn_ds_gws_init(groups - 1, 0); }

KERNEL grid_sync(u32 *counter, u32 *seen, u32 groups) {
  for (int round = 0; round < 3; round++) {
    if (ITEM(x) == 0) ADD(counter, 1);
    if (ITEM(x) == 0) __builtin_amdgcn_ds_gws_barrier(groups - 1, 0);
    BARRIER();
    if (ITEM(x) == 64) seen[GROUP(x)] += LOAD(counter);
    BARRIER();
    if (ITEM(x) == 0) __builtin_amdgcn_ds_gws_barrier(groups - 1, 0);
  }
}
#endif

#define DPP(old, value, control, rows, banks, bound) __builtin_amdgcn_update_dpp(old, value, control, rows, banks, bound)

#ifndef __GFX9__
KERNEL shuffles(i32 (*out)[32]) {
  i32 lane = __builtin_amdgcn_mbcnt_lo(-1, 0);
  out[0][lane] = DPP(-1, lane, 0x155, 15, 15, false); // row_share:5
  out[1][lane] = DPP(-1, lane, 0x169, 15, 15, false); // row_xmask:9
  out[2][lane] = __builtin_amdgcn_mov_dpp8(lane, 001234567);
  out[3][lane] = __builtin_amdgcn_permlane16(-1, lane, 0x87654321, 0x0fedcba9, false, false);
  out[4][lane] = __builtin_amdgcn_permlanex16(-1, lane, 0x76543210, 0xfedcba98, false, false);
  out[5][lane] = __builtin_amdgcn_ds_bpermute(4 * (lane + 5), lane);
  out[6][lane] = __builtin_amdgcn_readlane(lane * 3, 21);
  out[7][lane] = __builtin_popcount(__builtin_amdgcn_ballot_w32(lane % 3 == 0));
}
#else
KERNEL shuffles(i32 (*out)[64]) {
  i32 lane = __builtin_amdgcn_mbcnt_hi(-1, __builtin_amdgcn_mbcnt_lo(-1, 0)), sum = lane;
  sum += DPP(0, sum, 0x111, 15, 15, true);
  sum += DPP(0, sum, 0x112, 15, 15, true);
  sum += DPP(0, sum, 0x114, 15, 14, false);
  sum += DPP(0, sum, 0x118, 15, 12, false);
  sum += DPP(0, sum, 0x142, 10, 15, false);
  sum += DPP(0, sum, 0x143, 12, 15, false);
  out[0][lane] = sum;
  out[1][lane] = DPP(-1, lane, 0x138, 15, 15, false);
  out[2][lane] = DPP(-1, lane, 0x1b, 15, 15, false);
  out[3][lane] = DPP(-1, lane, 0x123, 15, 15, false);
  out[4][lane] = __builtin_amdgcn_ds_bpermute(4 * (lane + 5), lane);
  out[5][lane] = __builtin_amdgcn_ds_permute(4 * (lane + 5), lane);
  out[6][lane] = __builtin_amdgcn_ds_swizzle(lane, 0x401f);
  out[7][lane] = __builtin_amdgcn_readlane(lane * 3, 41);
  out[8][lane] = __builtin_popcountl(__builtin_amdgcn_uicmp(lane % 3, 0, 32));
}
#endif

extern "C" DEVICE __attribute__((noinline)) u32 fibonacci(u32 n) {
  volatile u32 kept = n;
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(kept - 2);
}
KERNEL recursion(u32 *out) { out[ID(x)] = fibonacci(ID(x) % 11); }

#if defined(__GFX11__) || defined(__GFX12__)
#define __builtin_amdgcn_s_memrealtime() __builtin_amdgcn_s_sendmsg_rtnl(131)
#define __builtin_amdgcn_s_memtime() __builtin_readcyclecounter()
#endif

KERNEL clocks(u64 *out) {
  u64 began = __builtin_amdgcn_s_memrealtime(), cycles = __builtin_amdgcn_s_memtime();
  while (__builtin_amdgcn_s_memrealtime() - began < 100000) {}
  *out = __builtin_amdgcn_s_memtime() - cycles;
}

KERNEL trap_in(u32 item) {
  if (ID(x) == item) __builtin_trap();
}
