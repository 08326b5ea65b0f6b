package footprint

import (
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// twoParts expands the records of two operations.
type twoParts struct {
	gpuevent.Expander
	parts [2]isa.Part
}

func (p *twoParts) Access(r *gpuevent.Record) *gpuevent.Access {
	return &gpuevent.Access{Part: &p.parts[r.Operation]}
}

// recording has an observer that knows a load and a store, and the bytes that it should find for each.
type recording struct {
	*observer
	expander twoParts
	want     [2]byteSet

	wasUnsettled bool
}

var recordedUses = [2]Use{Read, Write}

func newRecording(size uint32) *recording {
	r := &recording{observer: &observer{known: map[instructionKey]*instruction{}, recorder: &Recorder{}}, want: [2]byteSet{{}, {}}}
	for i, use := range recordedUses {
		key := instructionKey{part: &r.expander.parts[i]}
		r.known[key] = &instruction{instructionKey: key, size: size, site: site{use: use}}
	}
	return r
}

func (r *recording) check(t *rapid.T) {
	var got *Footprint
	r.recorder.Done = func(f *Footprint) { got = f }
	r.End()
	r.recorder.Finish()
	if len(got.lookups) > 0 {
		read, outline := r.want[0].sorted(), got.Outline()
		got.SettleFor(Of(Write, mem.SpanOf(read[len(read)-1]+1, 4)))
		require.NotEmpty(t, got.lookups)
		require.False(t, got.Equal(&Footprint{Bytes: got.Bytes}))
		last := Of(Write, mem.SpanOf(got.lookups[0].hull.End-1, 1))
		require.True(t, outline.MayConflict(new(last.Outline())))
		got.SettleFor(last)
		r.wasUnsettled = true
	}
	for i, use := range recordedUses {
		held := byteSet{}
		for run := range got.Bytes[use].Runs(mem.Everything()) {
			held.add(run)
		}
		require.Equal(t, r.want[i].sorted(), held.sorted())
	}
	for _, s := range got.sites {
		var line uint64
		bytes := r.want[min(s.use, 1)].sorted()
		for _, at := range bytes {
			line |= 1 << (at % 64)
		}
		require.Equal(t, site{use: s.use, hull: mem.Between(bytes[0], bytes[len(bytes)-1]+1), line: line}, s)
	}
}

func (r *recording) noteAndShift(records []gpuevent.Record, shift uint64) {
	for i := range records {
		for lane := range alu.EachLane(records[i].Active) {
			r.want[records[i].Operation].add(mem.SpanOf(mem.Address(records[i].Address(lane)), uint64(records[i].Size)))
		}
		records[i].Base += shift
	}
}

func TestSweepsGiveEveryRecordsBytes(t *testing.T) {
	const size = 4
	strides := rapid.SampledFrom([]int{0, size, -size, 32, 36, 64, -100, 5000})
	rapid.Check(t, func(t *rapid.T) {
		o := newRecording(size)
		for range rapid.IntRange(1, 6).Draw(t, "loops") {
			var offsets alu.Lanes
			lanes, apart := rapid.SampledFrom([]uint64{1, 0xff, 0x5f}).Draw(t, "lanes"), rapid.SampledFrom([]int{0, size, 24}).Draw(t, "apart")
			for lane := range offsets {
				offsets[lane] = uint32(lane * apart)
			}
			r := gpuevent.Record{Placement: gpuevent.Placement{Pattern: gpuevent.NewPattern(&offsets, lanes, size), Active: lanes}}
			if apart == size && rapid.Bool().Draw(t, "any lanes") {
				r.Pattern, r.Active = gpuevent.NewPattern(&offsets, 1<<64-1, size), rapid.Uint64Min(1).Draw(t, "active")*0x9e3779b97f4a7c15
			}
			r.Operation, r.Base = rapid.Uint32Max(1).Draw(t, "operation"), rapid.Uint64Range(1<<20, 1<<20+100).Draw(t, "base")
			j, stride := &gpuevent.Journal{Count: 1, Expander: &o.expander}, strides.Draw(t, "stride")
			trips, byWave := rapid.IntRange(1, 9).Draw(t, "trips"), strides.Draw(t, "by wave")
			for wave := range rapid.IntRange(1, 3).Draw(t, "waves") {
				for trip := range trips {
					made := r
					made.Wave, made.Base = uint8(wave), r.Base+uint64(wave*byWave+trip*stride)
					j.Records = append(j.Records, made)
				}
			}
			group, shift := j.Records, strides.Draw(t, "shift")
			if rapid.Bool().Draw(t, "outlined") {
				j.Outline = gpuevent.NewOutline(group)
			}
			for range rapid.IntRange(1, 3).Draw(t, "journals") {
				if j.Records = nil; j.Outline != nil {
					j.Count, shift = rapid.IntRange(1, 4).Draw(t, "workgroups"), rapid.OneOf(rapid.Just(shift), strides).Draw(t, "next shift")
				}
				for range j.Count {
					j.Records = append(append(j.Records, group...), gpuevent.Record{Kind: gpuevent.Begins})
					o.noteAndShift(group, uint64(shift))
				}
				j.Records = j.Records[:len(j.Records)-1]
				o.Read(j)
			}
		}
		o.check(t)
	})
}

// There are enough of them to be shelved, to get a window, and to leave it.
func TestGathersGiveEveryLanesBytes(t *testing.T) {
	var unsettled bool
	rapid.Check(t, func(t *rapid.T) {
		size, random := rapid.SampledFrom([]uint32{1, 4, 4, 8, 16}).Draw(t, "size"), rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		o, drift := newRecording(size), rapid.SampledFrom([]uint64{0, 0, 64}).Draw(t, "drift")
		table, count := rapid.SampledFrom([]uint32{1500, 9000, 1 << 22}).Draw(t, "table"), rapid.IntRange(1, 3).Draw(t, "workgroups")
		j := &gpuevent.Journal{Count: count, Expander: &o.expander, Shelf: &gpuevent.Shelf{}}
		o.recorder.IsOneBuffer = func(mem.Span) bool { return true }
		for n := range uint64(150 / count) {
			scatters, lanes := make([]gpuevent.Scatter, count), random.Uint64()|random.Uint64()|1
			j.Records, j.Values = nil, unsafe.Slice((*byte)(unsafe.Pointer(&scatters[0])), count*gpuevent.ScatterBytes)
			for i := range scatters {
				s, r := &scatters[i], gpuevent.Record{Kind: gpuevent.GlobalGather, Values: uint16(i * gpuevent.ScatterBytes / gpuevent.ValueUnit)}
				s.Size, r.Base, r.Active = size, 1<<20+drift*n+4*random.Uint64N(200), lanes
				for lane := range alu.EachLane(lanes) {
					if lane > 0 && random.IntN(100) == 0 { // few enough to leave gaps
						s.Offsets[lane] = 4*random.Uint32N(table) + random.Uint32N(40)/39
					}
					s.Highest, s.Bits = max(s.Highest, s.Offsets[lane]), s.Bits|s.Offsets[lane]
					o.want[0].add(mem.SpanOf(mem.Address(r.Base)+mem.Address(s.Offsets[lane]), uint64(size)))
				}
				j.Records = append(j.Records, r, gpuevent.Record{Kind: gpuevent.Begins})
			}
			if j.Records = j.Records[:2*count-1]; count > 1 {
				j.Outline = gpuevent.NewOutline(j.Records[:1])
			}
			o.Read(j)
			j.Shelf.Next()
		}
		o.check(t)
		unsettled = unsettled || o.wasUnsettled
	})
	require.True(t, unsettled)
}
