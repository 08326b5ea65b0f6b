// Each is launched with 4 workgroups of 256 work-items. TWINS makes NAME_bug and NAME_fixed.
#define BODY(name) template <bool bug> __attribute__((always_inline)) HELPER void name(PARAMETERS, u32 t, u32 g, u32 i, u32 groups)
#define INSTANCE(kernel, name, bug) KERNEL kernel(PARAMETERS) { IDS; name<bug>(in, out, work, removed, t, g, i, groups); }
#define TWINS(name) BODY(name); INSTANCE(name##_bug, name, true) INSTANCE(name##_fixed, name, false) BODY(name)
#define CLEAN(name) BODY(name); INSTANCE(name##_clean, name, false) BODY(name)

TWINS(read_too_soon) {
  SHARED u32 s[256];
  s[t] = in[i];
  if (!bug) sync();
  out[i] = s[255 - t];
}

TWINS(write_too_soon) {
  SHARED u32 s[256];
  s[t] = in[i];
  sync();
  u32 other = s[(t + 64) % 256];
  if (!bug) sync();
  s[t] = other;
  sync();
  out[i] = s[t ^ 1];
}

TWINS(broadcast) {
  SHARED u32 s;
  if (t == 0) s = in[g];
  if (!bug) sync();
  u32 total = 0;
  for (u32 k = 0; k < 100; k++) total += s * in[k + t];
  out[i] = total;
}

TWINS(broadcast_decides) {
  SHARED u32 s;
  if (t == 0) s = in[g];
  if (!bug) sync();
  if (s != 7) out[i] = 1;
}

TWINS(loop_flag) {
  SHARED u32 changed;
  if (t == 0) changed = 1;
  sync();
  for (u32 round = 0; round < 2; round++) {
    if (changed) out[i] += 1;
    if (!bug) sync();
    if (t == 0) changed = 0;
    sync();
  }
}

TWINS(broadcast_is_computed_with) {
  SHARED f32 most;
  if (t == 0) most = in[g];
  if (!bug) sync();
  f32 x = in[i] - most;
  out[i] = x > 0 ? x : x / 8;
}

TWINS(global_maximum) { if (t == 0) { if (!bug) maximum(out, 9 - g); else if (9 - g > *out) *out = 9 - g; } }

TWINS(pivot) {
  SHARED u32 s[256];
  s[t] = in[i];
  sync();
  u32 pivot = s[0];
  if (!bug) sync();
  if (t == 0) s[0] = pivot / 2;
  sync();
  out[i] = s[t] + pivot;
}

TWINS(one_lane_sums) {
  SHARED u32 s[256];
  s[t] = in[i];
  if (!bug) sync();
  u32 total = 0;
  if (t == 255) for (u32 k = 0; k < 256; k++) total += s[k];
  out[i] = total;
}

TWINS(lds_counter) {
  SHARED u32 count;
  if (t == 0) count = 0;
  sync();
  if (bug) count += in[i]; else add(&count, in[i]);
  sync();
  out[i] = count;
}

TWINS(lds_stores) {
  SHARED u32 winner;
  winner = bug ? t : 5;
  sync();
  out[i] = winner + in[i];
}

TWINS(lds_clear) {
  SHARED u32 bins[256];
  bins[t] = 0;
  if (!bug) sync();
  add(&bins[in[i] % 256], 1u);
  sync();
  out[i] = bins[t];
}

TWINS(lds_ticket) {
  SHARED u32 next;
  if (t == 0) next = 0;
  if (!bug) sync();
  out[g * 256 + add(&next, 1u) % 256] = 1;
}

TWINS(lds_bytes) {
  SHARED u8 s[256];
  s[t % 64 * 4 + (bug ? t / 128 : t / 64)] = in[i];
  sync();
  out[i] = s[t];
}

TWINS(global_counter) { if (bug) *out += in[i]; else add(out, in[i]); }

TWINS(workgroup_counter) { if (t == 0) { if (bug) *out += 1; else add(out, 1u); } }

TWINS(float_counter) { if (t == 0) { if (bug) *(f32 *)out += 1; else add((f32 *)out, 1.f); } }

TWINS(stencil) { if (i > 0 && i < 1023) (bug ? in : out)[i] = in[i - 1] + in[i + 1]; }

TWINS(stencil_with_barrier) {
  u32 next = in[(i + 1) % 1024];
  sync();
  (bug ? in : out)[i] = next;
}

TWINS(streaming_stencil) { (bug ? in : out)[i] = __builtin_nontemporal_load(&in[(i + 256) % 1024]); }

TWINS(overlapping_output) { out[g * (bug ? 255 : 256) + t] = in[i]; }

TWINS(halves) { ((u16 *)out)[t * 4 + (bug ? g / 2 : g)] = in[i]; }

TWINS(vectors) { if (t < 64) ((u32x4 *)(out + g * (bug ? 255 : 256)))[t] = ((u32x4 *)in)[g * 64 + t]; }

TWINS(global_clear) {
  if (bug && g == 0) out[t] = 0;
  sync();
  add(&out[in[i] % 256], 1u);
}

TWINS(global_float_clear) {
  if (bug && i == 0) *out = 0;
  sync();
  if (t == 0) add((f32 *)out, 1.f);
}

TWINS(global_exchange) {
  work[i] = in[i];
  if (!bug) sync();
  out[i] = work[i ^ 64];
  sync();
  work[i] = 0;
}

TWINS(barrier_is_no_grid_barrier) {
  work[i] = in[i];
  sync();
  out[i] = work[i ^ (bug ? 256 : 64)];
}

TWINS(ended_writer) {
  SHARED u32 s[256];
  s[t] = in[i];
  if (!bug) sync();
  if (t < 100) {
    if (bug) sync();
    out[i] = s[255 - t];
  }
}

CLEAN(early_return) {
  SHARED u32 s[256];
  if (t >= 100) return;
  s[t] = in[i];
  sync();
  out[i] = s[99 - t];
}

CLEAN(shrinking_reduction) {
  SHARED u32 s[256];
  s[t] = in[i];
  for (u32 half = 128; half; half /= 2) {
    sync();
    if (t >= half) return;
    s[t] += s[t + half];
  }
  out[g] = s[0];
}

CLEAN(within_a_wave) {
  SHARED u32 s[256];
  s[t] = work[i] = in[i];
  wave_sync();
  out[i] = s[t ^ 31] + work[i ^ 1];
}

CLEAN(same_values) {
  SHARED u32 table[32];
  table[t % 32] = work[t % 32] = in[t % 32];
  wave_sync();
  out[i] = table[t % 7] + work[t % 5];
  work[100] = 1;
}

CLEAN(unchanged_values) {
  SHARED u32 s[256];
  s[t] = in[i];
  sync();
  u32 other = s[255 - t] + in[1023 - i];
  s[t] = in[i] = in[i] + removed;
  sync();
  out[i] = other + s[t];
}

CLEAN(conditional_read) {
  SHARED u32 s;
  if (t == 3) s = in[g];
  wave_sync();
  out[i] = t < 32 ? s : 9;
}

CLEAN(conditional_test) {
  SHARED u32 s;
  u32 value = in[i];
  if (t == 0) s = value;
  __asm__ volatile("" : "+v"(t) :: "memory");
  if (t == 0 && s != 0 && in[g] != 3) out[g] = s;
  __asm__ volatile("" : "+v"(t) :: "memory");
  out[4 + i] = t == 0 ? s * 3 + value : value;
}

CLEAN(flag_raised_once) {
  bool *seen = (bool *)work;
  if (!seen[1] && in[i] % 3 == 0) seen[1] = true;
  if (t % 64 == 0 && out[g] == 0 && t / 64 == 0) out[g] = 1 + g;
}

// A compiler that wants only the low half of a wide result takes any register for its operand's high half.
CLEAN(flag_in_spare_half) {
#ifdef __OPTIMIZE__
  u32 flag = work[0];
  u64 doubled;
  __asm__("v_lshlrev_b64 %0, 1, %1" : "=v"(doubled) : "v"((u64)flag << 32 | in[i]));
  out[i] = doubled;
  __asm__ volatile("" : "+v"(flag) : "v"(doubled));
  if (!flag) work[0] = 1;
#endif
}

CLEAN(neighbouring_bytes) {
  SHARED u8 s[256];
  u32 mine = t % 64 * 4 + t / 64;
  s[mine] = ((u8 *)work)[mine * 4 + g] = in[i];
  wave_sync();
  out[i] = s[mine ^ 4] + ((u8 *)work)[(mine ^ 4) * 4 + g];
}

CLEAN(global_lock) {
  if (t % 64) return;
  while (compare_swap(work, 0, 1)) {}
  fence();
  *out += in[i];
  fence();
  exchange(work, 0);
}

CLEAN(lock_with_orders) {
  if (t % 64) return;
  while (__hip_atomic_exchange(work, 1, __ATOMIC_ACQUIRE, AGENT)) {}
  *out += in[i];
  __hip_atomic_store(work, 0, __ATOMIC_RELEASE, AGENT);
}

CLEAN(lds_lock) {
  SHARED u32 lock, total;
  if (t == 0) lock = total = 0;
  sync();
  if (t % 64 == 0) {
    while (__hip_atomic_load(&lock, __ATOMIC_RELAXED, WORKGROUP) || compare_swap(&lock, 0, 1)) {}
    block_fence();
    total += in[i], work[g] += in[i];
    __hip_atomic_store(&lock, 0, __ATOMIC_RELEASE, WORKGROUP);
  }
  sync();
  out[i] = total;
}

CLEAN(last_workgroup_sums) {
  SHARED bool last;
  if (t == 0) {
    work[1 + g] = in[i];
    fence();
    last = add(work, 1u) == groups - 1;
  }
  sync();
  if (last && t >= 128 && t < 128 + groups) add(out, work[1 + t - 128]);
  if (last && t == 0) *work = 0;
}

CLEAN(look_back) {
  if (t != 0) return;
  u32 before = 0;
  if (g > 0) {
    while (!__hip_atomic_load(&work[g - 1], __ATOMIC_ACQUIRE, AGENT)) {}
    before = out[g - 1];
  }
  out[g] = before + in[i];
  __hip_atomic_store(&work[g], 1, __ATOMIC_RELEASE, AGENT);
}

CLEAN(flag_polled_by_add) {
  if (i == 0) out[0] = in[0], __hip_atomic_store(work, 1, __ATOMIC_RELEASE, AGENT);
  if (g == 0 || t != 0) return;
  while (!add(work, removed)) {}
  out[g] = out[0];
}

CLEAN(flag_polled_between_fences) {
  if (t != 0) return;
  while (*work != g) fence();
  fence();
  *out += in[i];
  fence();
  *work += 1;
}

CLEAN(flag_polled_past_the_cache) {
#ifndef __GFX12__ // where only a scope does that
  if (i == 0) __builtin_nontemporal_store(in[0], work);
  if (g == 0 || t != 0) return;
  u32 value;
  while (!(value = __builtin_nontemporal_load(work))) __asm__ volatile("" ::: "memory");
  out[g] = value;
#endif
}

CLEAN(grid_barrier) {
  work[i] = in[i];
  fence();
  sync();
  if (t == 0) for (add(&work[1024], 1u); __hip_atomic_load(&work[1024], __ATOMIC_RELAXED, AGENT) < groups;) {}
  sync();
  out[i] = work[1023 - i];
}

CLEAN(volatile_flag) {
  SHARED u32 s[64], ready, any;
  if (t == 0) ready = 0;
  sync();
  *(volatile u32 *)&any = t;
  if (t >= 224) s[t - 224] = in[i], block_fence(), *(volatile u32 *)&ready = 1;
  if (t >= 32) return;
  while (!*(volatile u32 *)&ready) {}
  block_fence();
  out[i] = s[t];
}

// Waves hand a value on by atomic loads and stores alone, towards lower waves in odd workgroups.
template <class Flag> HELPER void relay(Flag *flags, u32 *values, u32 *in, u32 *out, u32 t, u32 g) {
  u32 place = g % 2 ? 3 - t / 64 : t / 64;
  if (t < 4) flags[t] = 0;
  sync();
  if (t % 64) return;
  if (place > 0) while (!__hip_atomic_load(&flags[place - 1], __ATOMIC_ACQUIRE, WORKGROUP)) __builtin_amdgcn_s_sleep(1);
  out[g * 4 + place] = values[place] = in[t] + (place > 0 ? values[place - 1] + values[0] : 0);
  __hip_atomic_store(&flags[place], 1, __ATOMIC_RELEASE, WORKGROUP);
}

CLEAN(lds_relay) {
  SHARED u32 flags[4], values[4];
  relay(flags, values, in, out, t, g);
}

CLEAN(global_relay) { relay(work + g * 8, work + g * 8 + 4, in, out, t, g); }

CLEAN(software_barrier) {
  SHARED u32 s[256], arrived;
  if (t == 0) arrived = 0;
  sync();
  s[t] = in[i];
  __hip_atomic_fetch_add(&arrived, 1, __ATOMIC_RELEASE, WORKGROUP);
  while (__hip_atomic_load(&arrived, __ATOMIC_ACQUIRE, WORKGROUP) < 256) {}
  out[i] = s[255 - t];
}

CLEAN(bound_read_first) {
  SHARED u32 best;
  if (t == 0) best = 0;
  sync();
  if (in[i] > __hip_atomic_load(&best, __ATOMIC_RELAXED, WORKGROUP)) maximum(&best, in[i]);
  sync();
  if (best > *out) maximum(out, best);
}

CLEAN(float_histogram) { add((f32 *)out + t, 1.f); }

CLEAN(byte_atomics) {
#if __clang_major__ > 15
  __hip_atomic_fetch_add((u8 *)out + t % 7, 1, __ATOMIC_RELAXED, AGENT);
#endif
}

// Only some architectures show the next three.
TWINS(narrow_scope) {
  if (i == 0) __hip_atomic_store(work, 1, __ATOMIC_RELAXED, bug ? WORKGROUP : AGENT);
  if (t == 0) out[g] = __hip_atomic_load(work, __ATOMIC_RELAXED, bug ? WORKGROUP : AGENT);
}

TWINS(marked_stores) { if (t == 0) { if (bug) *out = g; else __hip_atomic_store(out, g, __ATOMIC_RELAXED, AGENT); } }

TWINS(narrow_update) { if (t == 0) __hip_atomic_fetch_add(out, 1, __ATOMIC_RELAXED, bug ? WORKGROUP : AGENT); }
