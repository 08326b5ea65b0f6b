// Each is launched with 3 workgroups, of which the last is partial.
DEVICE static inline void sync() { BARRIER(); }
#define CASE(name) KERNEL name(u32 *out, u32 n) { SHARED u32 s[256]; u32 t = ITEM(x), g = GROUP(x), &mine = out[g * 256 + t];

CASE(bug_two_barriers)
  if (t < 128 || g == 0) { s[t] = t; sync(); mine = s[t ^ 1]; } else { mine = 1; sync(); s[t] = out[t]; }
}

CASE(bug_uneven_loop)
  for (u32 k = t / 64 * 64; k < n + 64; k += 256) { s[t] = k; sync(); mine += s[t ^ 1]; }
  if (n) { sync(); mine += s[t ^ 2]; }
}

CASE(bug_some_lanes)
  s[t] = t;
  if (t % 4 == 1) sync();
  mine = s[t ^ 1];
}

CASE(bug_both_arms)
  if (t % 2) { s[t] = t; sync(); mine = 2; } else { mine = 1; sync(); s[t] = n; }
  mine += s[t ^ 1];
}

CASE(bug_only_the_others_read)
  s[t] = t;
  if (t % 2) sync();
  __asm__ volatile("" : "+v"(t));
  if (t % 2 == 0) mine = s[t ^ 1];
  sync();
}

CASE(clean_uniform_condition)
  s[t] = t;
  if (g == 1) sync(); else { mine = 1; sync(); }
  mine += s[t ^ 1];
}

CASE(clean_loop)
  for (u32 k = 0; k < n; k += 64) { if (t < k) s[t] = k; sync(); mine += s[t ^ 1]; sync(); }
}

CASE(clean_early_return)
  if (t >= n - 156) return;
  s[t] = t;
  sync();
  mine = s[t ^ 1];
  sync();
}

CASE(clean_return_that_uses_lds)
  s[t] = t;
  sync();
  if (t % 2) { mine = s[t ^ 1]; return; }
  sync();
  mine = s[t ^ 2] + 1;
}

CASE(clean_return_from_loop)
  for (u32 k = n; k; k /= 2) { if (t >= k) return; s[t] = k; sync(); mine += s[t / 2]; sync(); }
}

CASE(clean_no_lds_afterwards)
  if (t % 2) { s[t] = t; sync(); mine = s[t ^ 2]; }
  mine += 1;
}

// A compiler that cannot prove a condition uniform may run the arm that nobody takes, with no lane active.
CASE(taken_by_nobody)
  u64 lanes;
  asm volatile("s_mov_b64 %0, exec\n s_mov_b64 exec, 0\n s_barrier\n s_mov_b64 exec, %0" : "=&s"(lanes)::"memory");
  s[t] = n; sync(); mine = s[t ^ 1];
}
