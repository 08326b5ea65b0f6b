package compute_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// recorder is a tool for one workgroup. It gives global addresses as offsets from base.
type recorder struct {
	gpuevent.Ignore
	events gpuevent.Events
	base   gpuevent.Address
	// A wave is traced from a fence to a barrier.
	traces bool
	log    []string
}

func (r *recorder) note(format string, arguments ...any) {
	r.log = append(r.log, fmt.Sprintf(format, arguments...))
}

func (r *recorder) Subscriptions() gpuevent.Events              { return r.events }
func (r *recorder) Begin(*gpuevent.Workgroup) gpuevent.Observer { return r }
func (r *recorder) Exit(w gpuevent.Wave)                        { r.note("%d exits", w.Number()) }
func (r *recorder) Open()                                       { r.note("open") }
func (r *recorder) Step(w gpuevent.Wave)                        { r.note("%d runs %s", w.Number(), w.Inst().Name) }
func (r *recorder) End()                                        { r.note("end") }
func (r *recorder) Fence(w gpuevent.Wave)                       { r.note("%d fences", w.Number()); w.Trace(r, r.traces) }
func (r *recorder) Arrive(a *gpuevent.Arrival) {
	r.note("%d arrives", a.Number)
	a.Wave.Trace(r, false)
}

func (r *recorder) Access(a *gpuevent.Access) {
	var addresses []int64
	for lane := range alu.EachLane(a.Lanes) {
		if at := a.Address(lane); a.Space == gpuevent.Global {
			addresses = append(addresses, int64(at-r.base))
		} else {
			addresses = append(addresses, int64(at))
		}
	}
	r.note("%s %s %d at %d", [...]string{"global", "LDS", "scratch"}[a.Space],
		[...]string{"load", "store", "update"}[a.Direction], a.Size, addresses)
}

// observed runs code that finds a 64-byte buffer in s[8:9] and has three lanes active, with 0, 8 and 16 in v1.
func observed(t *testing.T, d *kt.Device, r recorder, items uint32, lines ...string) []string {
	code := assembled(t, append([]string{"s_load_dwordx2 s[8:9], s[4:5], 0", "s_mov_b64 exec, 7", "v_lshlrev_b32 v1, 3, v0"}, lines...)...)
	buffer := d.Allocate(64)
	dispatch := d.LoadCode(isa.GFX90A, code).Dispatch("code", kt.Linear(items, items), buffer)
	r.base = gpuevent.Address(buffer.Address)
	dispatch.Tools, dispatch.LDSSize, dispatch.ScratchSize = []gpuevent.Tool{&r}, 1024, 32
	require.NoError(t, d.Execute(dispatch))
	require.Empty(t, d.Violations())
	return r.log
}

func TestToolsHearEachAccessOnce(t *testing.T) {
	kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
		log := observed(t, d, recorder{events: gpuevent.Accesses}, 64,
			"s_mov_b32 s12, 2", "global_store_dword v1, v0, s[8:9] offset:4", "s_sub_u32 s12, s12, 1", "s_cbranch_scc0 -4",
			"ds_read2_b32 v[2:3], v1 offset1:2", "buffer_store_short v0, off, s[0:3], 0 offset:6",
			"s_mov_b32 s10, 12", "s_mov_b32 s11, 0", "buffer_load_dwordx2 v[2:3], v1, s[8:11], 0 offen",
			"v_mov_b32 v2, s8", "v_mov_b32 v3, s9", "s_mov_b32 s13, 0x10000", "v_writelane_b32 v2, 40, 1", "v_writelane_b32 v3, s13, 1",
			"flat_atomic_add v[2:3], v0", "s_mov_b32 m0, 64", "global_load_dword v1, s[8:9] lds",
			"s_mov_b64 exec, 0", "ds_write_b32 v1, v0", "s_load_dword s12, s[8:9], 8", "s_endpgm")
		require.Equal(t, []string{
			"global store 4 at [4 12 20]", "global store 4 at [4 12 20]", "global store 4 at [4 12 20]",
			"LDS load 4 at [0 8 16]", "LDS load 4 at [8 16 24]", "scratch store 2 at [6 6 6]",
			"global load 8 at [0]", "global load 4 at [8]", "global update 4 at [0 0]", "LDS update 4 at [40]",
			"global load 4 at [0 8 16]", "LDS store 4 at [64 68 72]", "global load 4 at [8]", "end",
		}, log[1:])
	})
}

func TestToolsHearOnlyWhatTheySubscribeTo(t *testing.T) {
	code := []string{"buffer_wbinvl1_vol", "v_mov_b32 v1, 4", "ds_write_b32 v1, v0", "s_barrier", "v_mov_b32 v1, 8", "s_endpgm"}
	kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
		require.Equal(t, []string{"0 arrives", "1 arrives", "open", "0 exits", "1 exits", "end"},
			observed(t, d, recorder{events: gpuevent.Barriers}, 128, code...))
		require.Equal(t, []string{"0 fences", "LDS store 4 at [4 4 4]", "end"},
			observed(t, d, recorder{events: gpuevent.Fences | gpuevent.LDSAccesses}, 64, code...))
		require.Equal(t, []string{"0 fences", "0 runs v_mov_b32", "0 runs ds_write_b32", "0 runs s_barrier", "0 arrives", "open", "0 exits", "end"},
			observed(t, d, recorder{events: gpuevent.Fences | gpuevent.Barriers, traces: true}, 64, code...))
	})
}

// spinProbe asks, at a wave's first load from LDS, which values would keep it there.
type spinProbe struct {
	gpuevent.Ignore
	spins []bool
}

func (*spinProbe) Subscriptions() gpuevent.Events                { return gpuevent.LDSAccesses }
func (p *spinProbe) Begin(*gpuevent.Workgroup) gpuevent.Observer { return p }

func (p *spinProbe) Access(a *gpuevent.Access) {
	if a.Direction == isa.Load && p.spins == nil {
		p.spins = []bool{a.Wave.WouldSpin(0), a.Wave.WouldSpin(7), a.Wave.WouldSpin(9)}
	}
}

// The loop ends at 7, and stores if it finds 9. It counts its trips in a register and in scratch.
func TestTryingOtherValuesLeavesNoTrace(t *testing.T) {
	code := assembled(t, "s_load_dwordx2 s[8:9], s[4:5], 0", "v_mov_b32 v1, 0", "v_mov_b32 v2, 7", "v_mov_b32 v3, 0", "ds_write_b32 v1, v2",
		"buffer_store_dword v3, off, s[0:3], 0",
		"ds_read_b32 v2, v1", "buffer_load_dword v4, off, s[0:3], 0", "v_add3_u32 v3, v3, v4, 1", "buffer_store_dword v3, off, s[0:3], 0",
		"v_cmp_eq_u32 vcc, 9, v2", "s_cbranch_vccz 2", "global_store_dword v1, v2, s[8:9] offset:4",
		"v_cmp_eq_u32 vcc, 7, v2", "s_cbranch_vccz -14", "global_store_dword v1, v3, s[8:9]", "s_endpgm")
	kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
		probe, out := &spinProbe{}, d.Allocate(8)
		dispatch := d.LoadCode(isa.GFX90A, code).Dispatch("code", kt.Linear(64, 64), out)
		dispatch.Tools, dispatch.LDSSize, dispatch.ScratchSize = []gpuevent.Tool{probe}, 4, 4
		require.NoError(t, d.Execute(dispatch))
		require.Equal(t, []bool{true, false, false}, probe.spins)
		require.Equal(t, []uint32{1, 0}, kt.View[uint32](out))
	})
}

func TestLoadsOfArgumentsAreHeardOnlyOnRequest(t *testing.T) {
	code := []string{"s_load_dword s12, s[8:9], 4", "s_mov_b64 s[4:5], s[8:9]", "s_load_dword s12, s[4:5], 8", "s_endpgm"}
	kt.ForEachEngine(t, func(t *testing.T, d *kt.Device) {
		require.Equal(t, []string{"global load 4 at [4]", "global load 4 at [8]", "end"},
			observed(t, d, recorder{events: gpuevent.GlobalAccesses}, 64, code...))
	})
}
