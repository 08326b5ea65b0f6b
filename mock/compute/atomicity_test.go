//go:build !race

package compute_test

import (
	"math"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/isa"
)

// Each workgroup stores four equal dwords and loads them again, while others do the same on other cores.
const tearing = `
typedef u32 quad __attribute__((ext_vector_type(4)));
KERNEL k(volatile quad *shared, u32 *torn, u32 spread) {
	for (u32 i = 0; i < 300; i++) {
		shared[ITEM(x) % spread * 3] = GROUP(x) + i;
		quad seen = shared[ITEM(x) % spread * 3];
		if (seen.x != seen.z || seen.y != seen.w) *torn = 1;
	}
}`

func TestSixteenBytesAreIndivisible(t *testing.T) {
	build := kt.Build{Compiler: kt.Clang19, Arch: isa.GFX90A, Flags: "-O2"}
	object := build.Compile(t, tearing)
	kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
		for _, spread := range []uint32{1, 2} {
			torn := d.Allocate(4)
			d.Load(build.Arch, object).Launch("k", kt.Linear(64*40, 64), d.Allocate(64), torn, spread)
			require.Zero(t, torn.Bytes[0])
		}
	})
}

// Each tile of a wave stores to one address and loads from it, while other workgroups do the same on other cores.
// Only a tile's last lane stores a value that may be seen, and all its lanes must load the same.
const converging = `
typedef u32 quad __attribute__((ext_vector_type(4)));
DEVICE u32 low(u64 x) { return x; }
DEVICE u32 low(quad x) { return x.x & x.y & x.z & x.w; }

template <class T> DEVICE void converge(T *shared, u32 *wrong, u64 lanes, u64 mayRest, u32 tile) {
	const u32 overwritten = 255, lane = ITEM(x);
	for (u32 i = 0; i < 40; i++) {
		u64 active = lanes & ~(mayRest & (GROUP(x) << 8 | i) * 0x9e3779b97f4a7c15);
		u64 mates = active & ~0ul >> (64 - tile) << (lane / tile * tile);
		T *word = &shared[active >> lane & 1 ? lane / tile * 3 : 64 + lane];
		asm volatile("" : "+v"(word)); // so that lanes at rest have other addresses
		if (!(active >> lane & 1)) continue;
		*word = mates >> lane == 1 ? i : overwritten;
		asm volatile("" ::: "memory");
		u32 seen = low(*word);
		if (seen == overwritten) wrong[0] = 1;
		if (seen != __builtin_amdgcn_ds_bpermute(4 * __builtin_ctzl(mates), seen)) wrong[1] = 1;
	}
}
#define CONVERGE(name, T) \
	KERNEL name(T *shared, u32 *wrong, u64 lanes, u64 mayRest, u32 tile) { converge(shared, wrong, lanes, mayRest, tile); }
CONVERGE(bytes, volatile u8) CONVERGE(words, volatile u16) CONVERGE(dwords, volatile u32) CONVERGE(pairs, volatile u64)
CONVERGE(quads, volatile quad) CONVERGE(plain, u32)`

func TestLanesAtOneAddressMakeOneAccess(t *testing.T) {
	for _, build := range []kt.Build{
		{Compiler: kt.Clang19, Arch: isa.GFX90A, Flags: "-O2"},
		{Compiler: kt.Clang22, Arch: "gfx1100", Flags: "-O2"},
	} {
		object, wave := build.Compile(t, converging), uint32(build.Machine().LLVM().WaveSize)
		all := uint64(math.MaxUint64) >> (64 - wave)
		t.Run(build.String(), func(t *testing.T) {
			kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
				module := d.Load(build.Arch, object)
				check := func(kernel string, tile uint32) {
					for _, m := range []struct{ lanes, mayRest uint64 }{{all, 0}, {all >> 3 &^ 3, 0}, {all / 3, 0}, {all, all}} {
						wrong := d.Allocate(8)
						module.Launch(kernel, kt.Linear(40*wave, wave), d.Allocate(1024), wrong, m.lanes, m.mayRest, tile)
						assert.Zero(t, wrong.Bytes[0], "%s, tiles of %d, %x: an overwritten store was seen", kernel, tile, m)
						assert.Zero(t, wrong.Bytes[4], "%s, tiles of %d, %x: lanes loaded different values", kernel, tile, m)
					}
				}
				check("plain", wave)
				for _, kernel := range []string{"bytes", "words", "dwords", "pairs", "quads"} {
					check(kernel, wave)
					check(kernel, 12)
				}
			})
		})
	}
}

// Two kernels meet, and then each raises its flag and looks at the other's, as in Dekker's lock.
// A second lane loads from here and there, so that the access has no shape.
const storeBuffering = `
struct Round { alignas(64) u32 flag[2][16], saw[2][2]; };
KERNEL k(Round *rounds, u32 count, u32 *arrived, u32 me) {
	for (u32 i = 0; i < count; i++) {
		u32 *mine = rounds[i].flag[me], *theirs = rounds[i].flag[!me] + ITEM(x) * (1 + i % 15);
		asm volatile("" : "+v"(mine), "+v"(theirs) : "v"(*mine + *theirs)); // both cores hold both lines
		__atomic_fetch_add(arrived, 1, __ATOMIC_RELAXED);
		for (u32 polls = 0; __atomic_load_n(arrived, __ATOMIC_RELAXED) < 2 * SIZE(x) * (i + 1); polls++)
			if (polls > 50) __builtin_amdgcn_s_sleep(1); // the other may need this core
		__atomic_store_n(mine, 1, __ATOMIC_SEQ_CST);
		rounds[i].saw[me][ITEM(x)] = __atomic_load_n(theirs, __ATOMIC_SEQ_CST);
	}
}`

func TestAtomicLoadsFollowEarlierStores(t *testing.T) {
	type round struct {
		_   [2][16]uint32 // the flags
		saw [2][2]uint32
		_   [12]uint32
	}
	const count = uint32(2000)
	build := kt.Build{Compiler: kt.Clang19, Arch: isa.GFX90A, Flags: "-O2"}
	object := build.Compile(t, storeBuffering)
	kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
		module := d.Load(build.Arch, object)
		for _, lanes := range []uint32{2, 1} {
			rounds, arrived, shape := d.Allocate(int(count)*int(unsafe.Sizeof(round{}))), d.Allocate(4), kt.Linear(lanes, lanes)
			other, done := module.Dispatch("k", shape, rounds, count, arrived, uint32(1)), make(chan error)
			go func() { done <- d.Execute(other) }()
			module.Launch("k", shape, rounds, count, arrived, uint32(0))
			require.NoError(t, <-done)
			blind := 0
			for _, r := range kt.View[round](rounds) {
				if r.saw[0][0]|r.saw[1][0] == 0 {
					blind++
				}
			}
			require.Zero(t, blind, "rounds of %d lanes in which neither saw the other's flag", lanes)
		}
	})
}
