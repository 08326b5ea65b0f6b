// Races that only a complete and orderly search finds the same way every time.

// The last work-item alone stores what the first has read.
KERNEL last_meets_first(PARAMETERS) {
  u32 i = ID(x), read = in[i % 4096];
  if (read == 0) *out = 1;
  if (i == removed) in[0] = 7;
}

// Workgroups agree on the value, up to the one that is given.
KERNEL late_disagreement(PARAMETERS) { if (ITEM(x) == 5) *out = GROUP(x) < removed ? 1 : GROUP(x); }

KERNEL lost_updates(PARAMETERS) { if (ITEM(x) == 0) out[GROUP(x) % 3] += 1; }

// The given workgroup's second wave stores where the next one's first does.
KERNEL half_a_step(PARAMETERS) { work[ID(x) + (GROUP(x) == removed ? 64 : 0)] = GROUP(x) + 1; }

// A store that changes nothing must not hide its wave's earlier one.
KERNEL stored_twice(PARAMETERS) {
  if (GROUP(x) == removed) out[ITEM(x)] = work[ITEM(x)];
  for (u32 k = 0; k < 2 && GROUP(x) == 0; k++) {
    work[ITEM(x)] = 0x01020304;
    asm volatile("" ::: "memory");
  }
}

// Each workgroup changes its elements back, and stores that once more. The given one reads those of number 20.
HELPER void change_back(u32 *out, u32 *work, u32 removed) {
  if (GROUP(x) == removed) out[ITEM(x)] = work[20 * 128 + ITEM(x)];
  _Pragma("unroll") for (u32 k = 0; k < 3; k++) {
    work[ID(x)] = k == 0;
    asm volatile("" ::: "memory");
  }
}

KERNEL changed_back(PARAMETERS) { change_back(out, work, removed); }

// With an atomic, its workgroups have no outline.
KERNEL changed_back_and_counted(PARAMETERS) {
  add(in + ITEM(x), 1u);
  change_back(out, work, removed);
}

// The given workgroup adds beside the bins of all the others, where the first has read.
KERNEL adds_aside(PARAMETERS) {
  if (GROUP(x) == 0) out[ITEM(x)] = work[128 + ITEM(x)];
  add(work + ITEM(x) + (GROUP(x) == removed ? 128 : 0), 1u);
}

KERNEL corner(PARAMETERS) {
  SHARED u32 s[2];
  u32 x = ITEM(x), y = ITEM(y), z = ITEM(z);
  if (GROUP(x) != 2 || GROUP(y) != 1 || GROUP(z) != 1) return;
  if (x == 3 && y == 1 && z == 0) s[removed] = in[0];
  if (x == 2 && y == 4 && z == 3) *out = s[in[1] & 0];
}

// Scattered loads, many more than a log holds, come between the two accesses of a race.
template <class T> HELPER void long_search(T *table, u32 *out, u32 removed) {
  u32 t = ITEM(x), at = t;
  for (u32 k = 0; k < 32 << 10; k++) {
    at += table[(at * at >> 3) % 1024] + k * t;
    if (t == 0 && k == 9) out[256] = table[1024];
  }
  out[t] = at;
  if (t == 127) table[1024 + removed] = 5;
}

KERNEL long_global_search(PARAMETERS) { long_search(in, out, removed); }

KERNEL long_lds_search(PARAMETERS) {
  SHARED u32 table[1026];
  for (u32 k = ITEM(x); k < 1026; k += 128) table[k] = in[k];
  sync();
  long_search(table, out, removed);
  sync();
  work[ITEM(x)] = table[ITEM(x) + 898];
}
