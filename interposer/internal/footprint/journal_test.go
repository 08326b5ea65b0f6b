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
			r.Operation, r.Base = rapid.Uint32Max(1).Draw(t, "operation"), rapid.Uint64Range(1<<20, 1<<20+100).Draw(t, "base")
			j, stride := &gpuevent.Journal{Expander: &o.expander}, strides.Draw(t, "stride")
			trips, byWave := rapid.IntRange(1, 9).Draw(t, "trips"), strides.Draw(t, "by wave")
			for wave := range rapid.IntRange(1, 3).Draw(t, "waves") {
				for trip := range trips {
					made := r
					made.Wave, made.Base = uint8(wave), r.Base+uint64(wave*byWave+trip*stride)
					j.Records = append(j.Records, made)
				}
			}
			if rapid.Bool().Draw(t, "outlined") {
				j.Outline = gpuevent.NewOutline(j.Records)
			}
			shift := strides.Draw(t, "shift")
			for range rapid.IntRange(1, 5).Draw(t, "workgroups") {
				o.Read(j)
				for i := range j.Records {
					for lane := range alu.EachLane(lanes) {
						o.want[r.Operation].add(mem.SpanOf(mem.Address(j.Records[i].Address(lane)), size))
					}
					j.Records[i].Base += uint64(shift)
				}
			}
		}
		o.check(t)
	})
}

// There are enough of them to get a window, and to leave it.
func TestGathersGiveEveryLanesBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size, random := rapid.SampledFrom([]uint32{1, 4, 8, 16}).Draw(t, "size"), rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		o, drift := newRecording(size), rapid.SampledFrom([]uint64{0, 0, 64}).Draw(t, "drift")
		for n := range uint64(150) {
			s := gpuevent.Scatter{Size: size}
			r := gpuevent.Record{Kind: gpuevent.GlobalGather}
			r.Base, r.Active = 1<<20+drift*n+4*random.Uint64N(200), random.Uint64()|random.Uint64()|1
			for lane := range alu.EachLane(r.Active) {
				if lane > 0 && random.IntN(100) == 0 { // few enough to leave gaps
					s.Offsets[lane] = 4*random.Uint32N(3000) + random.Uint32N(40)/39
				}
				s.Highest, s.Bits = max(s.Highest, s.Offsets[lane]), s.Bits|s.Offsets[lane]
				o.want[0].add(mem.SpanOf(mem.Address(r.Base)+mem.Address(s.Offsets[lane]), uint64(size)))
			}
			o.Read(&gpuevent.Journal{Records: []gpuevent.Record{r}, Values: unsafe.Slice((*byte)(unsafe.Pointer(&s)), unsafe.Sizeof(s)), Expander: &o.expander})
		}
		o.check(t)
	})
}
