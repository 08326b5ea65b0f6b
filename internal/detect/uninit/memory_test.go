package uninit

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/detect"
	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// copy does what a runtime does: it tells of a copy, and then makes it unseen.
func (r *rig) copy(to *kt.Buffer, toOffset int, from *kt.Buffer, fromOffset, size int) {
	row := Row{Address(to.Address) + Address(toOffset), Address(from.Address) + Address(fromOffset), uint64(size)}
	r.memory.Copy(r.tick(), slices.Values([]Row{row}))
	copy(to.Bytes[toOffset:], from.Bytes[fromOffset:][:size])
}

// unwritten returns the offset of the first unwritten byte that incrementing some words finds, or -1.
func (r *rig) unwritten(b *kt.Buffer, first, words uint32) int {
	findings := r.launch("increment", kt.Linear(words, 64), b, first)
	if len(findings) == 0 {
		return -1
	}
	return int(findings[0].Location.Address - Address(b.Address))
}

func TestMemory(t *testing.T) {
	object := builds[0].Compile(t, kt.Source(t, "memory.hip"))
	for name, test := range map[string]func(r *rig){
		"a copy that is one byte short": func(r *rig) {
			b := r.fresh(256)
			r.copy(b, 0, r.device.Allocate(256), 0, 255)
			require.Equal(r, 255, r.unwritten(b, 0, 64))
		},
		"a copy of written bytes that equal the pattern": func(r *rig) {
			b, source := r.fresh(256), r.device.Allocate(256)
			Tiny.Fill(source.Bytes, Address(source.Address))
			r.copy(b, 0, source, 0, 256)
			require.Equal(r, -1, r.unwritten(b, 0, 64))
		},
		"a copy takes effect after the kernels that were launched before it": func(r *rig) {
			b := r.fresh(256)
			r.memory.Copy(r.now+2, slices.Values([]Row{{To: Address(b.Address), Size: 256}}))
			require.Equal(r, 0, r.unwritten(b, 0, 32))
			r.tick()
			require.Equal(r, -1, r.unwritten(b, 32, 32))
		},
		"copies carry marks and origins": func(r *rig) {
			first, second, third := r.fresh(8192), r.fresh(8192), r.fresh(8192)
			r.launch("clear", kt.Linear(1030, 64), first, uint32(0))
			r.launch("clear", kt.Linear(2048, 64), third, uint32(0))
			require.Empty(r, r.launch("copy", kt.Linear(1031, 64), second, first))
			r.copy(third, 12, second, 0, 4124)
			findings := r.launch("increment", kt.Linear(2048, 64), third, uint32(0))
			require.Len(r, findings, 1)
			require.Equal(r, Address(third.Address)+4132, findings[0].Location.Address)
			require.Equal(r, detect.Location{Address: Address(first.Address) + 4120}, findings[0].Source.Location)
			require.Equal(r, "copy", findings[0].Source.Launch)
			require.Equal(r, "copy", r.module.Symbol(compute.Address(findings[0].Source.Load.PC)))
		},
		"a copy's source is the byte that the CPU left out": func(r *rig) {
			staging, first, second := r.fresh(256), r.fresh(512), r.fresh(256)
			clear(staging.Bytes[:200])
			r.copy(first, 64, staging, 0, 256)
			r.copy(second, 0, first, 64, 256)
			findings := r.launch("increment", kt.Linear(64, 64), second, uint32(0))
			require.EqualValues(r, staging.Address+200, findings[0].Source.Address)
		},
		"unwritten LDS stays so in global memory": func(r *rig) {
			b := r.fresh(256)
			require.Empty(r, r.launch("copy_tile", kt.Linear(64, 64), b))
			require.Nil(r, r.memory.Escaped(rangeOf(b)))
			require.Equal(r, gpuevent.LDS, r.memory.Escaped(Range{Address(b.Address) + 200, Address(b.Address) + 204}).Space)
			require.Equal(r, 128, r.unwritten(b, 0, 64))
		},
		"the CPU writes all but one word": func(r *rig) {
			b := r.fresh(1 << 20)
			for i := range kt.View[float32](b) {
				if i != 77777 {
					kt.View[float32](b)[i] = rand.Float32()
				}
			}
			require.Equal(r, 4*77777, r.unwritten(b, 0, 1<<18))
		},
		"the CPU writes single bytes, some of which change nothing": func(r *rig) {
			for _, stride := range []int{1, 4, 7, 16, 4096} {
				b := r.fresh(1021*stride - stride + 1)
				for i := range 1021 {
					b.Bytes[i*stride] = byte(Tiny&0xff) + byte(i%255)
				}
				require.Empty(r, r.launch("increment_bytes", kt.Linear(1021, 64), b, uint32(stride)), stride)
			}
		},
		"the CPU writes random words, one of which is the pattern": func(r *rig) {
			b, random := r.fresh(4<<20), rand.New(rand.NewPCG(1, 1))
			for i := range kt.View[uint32](b) {
				kt.View[uint32](b)[i] = random.Uint32()
			}
			kt.View[uint32](b)[500_000] = uint32(Tiny)
			require.Equal(r, -1, r.unwritten(b, 500_000, 64))
		},
		"lanes reach different buffers": func(r *rig) {
			written, b := r.device.Allocate(256), r.fresh(256)
			findings := r.launch("increment_either", kt.Linear(64, 64), written, b)
			require.Len(r, findings, 1)
			require.Equal(r, Address(b.Address)+4, findings[0].Location.Address)
		},
		"reused memory": func(r *rig) {
			b := r.fresh(256)
			r.launch("clear", kt.Linear(64, 64), b, uint32(0))
			r.memory.Reuse(r.tick(), Range{Address(b.Address) + 64, Address(b.Address) + 128})
			Tiny.Fill(b.Bytes[64:128], Address(b.Address))
			require.Equal(r, 64, r.unwritten(b, 0, 64))
		},
		"forgotten memory": func(r *rig) {
			b := r.fresh(256)
			require.Equal(r, 0, r.unwritten(b, 0, 1))
			r.memory.Forget(Range{Address(b.Address) + 8, Address(b.Address) + 9})
			require.Equal(r, -1, r.unwritten(b, 1, 63))
		},
		"a lazy buffer is filled where it is copied from": func(r *rig) {
			lazy, b := r.device.Allocate(64*pageSize), r.fresh(256)
			r.memory.Track(rangeOf(lazy), true)
			r.memory.Expose(Range{Address(lazy.Address) + pageSize, Address(lazy.Address) + pageSize + 256}, r)
			r.launch("clear", kt.Linear(64, 64), b, uint32(0))
			r.copy(b, 0, lazy, pageSize, 256)
			require.Equal(r, 0, r.unwritten(b, 0, 64))
		},
		"a lazy buffer is filled only where kernels are first": func(r *rig) {
			const words = pageSize / 4
			b := r.device.Allocate(64 * pageSize)
			r.memory.Track(rangeOf(b), true)
			b.Bytes[pageSize] = 0
			r.memory.Copy(r.tick(), slices.Values([]Row{{To: Address(b.Address) + 2*pageSize, Size: 1}}))
			require.Equal(r, -1, r.unwritten(b, words, 2*words))
			r.launch("clear", kt.Linear(words-1, 64), b, uint32(3*words))
			require.Equal(r, 4*pageSize-4, r.unwritten(b, 3*words, words))
			require.Equal(r, 9*pageSize, r.unwritten(b, 9*words, 1))
			require.True(r, isUntouched(b.Bytes[10*pageSize:][:pageSize]))
		},
	} {
		t.Run(name, func(t *testing.T) { test(newRig(t, kt.NewDevice(t), builds[0].Arch, object)) })
	}
}

func TestCopiedMarksMatchAByteByByteModel(t *testing.T) {
	const size, first, second = 3*pageSize + 5, Address(0x10007), Address(0x80000)
	random := rand.New(rand.NewPCG(2, 2))
	m, model, starts := NewMemory(Tiny), map[Address]bool{}, []Address{first, second}
	for _, start := range starts {
		m.Track(Range{start, start + size}, false)
	}
	for at := range Time(400) {
		length, side := random.Uint64N(1<<random.IntN(14))+1, random.IntN(2)
		to, from := starts[side]+Address(random.Uint64N(size-length)), starts[1-side]+Address(random.Uint64N(size-length))
		if from += (to - from) % 4 * Address(random.IntN(2)); at%3 == 0 {
			m.Reuse(at, Range{to, to + Address(length)})
		} else {
			m.Copy(at, slices.Values([]Row{{to, from, length}}))
		}
		m.Advance(at + 1)
		for i := range Address(length) {
			model[to+i] = at%3 == 0 || model[from+i] && (to-from)%4 == 0
		}
		b := m.regionAt(to).buffer
		for addr := max(to-70, b.Start); addr < min(to+Address(length)+70, b.End); addr++ {
			if b.marksAt(addr)&1 != 0 != model[addr] || model[addr] && !b.mayBeUnwritten(Range{addr, addr + 1}) {
				t.Fatalf("step %d: %#x should be unwritten: %v", at, addr, model[addr])
			}
		}
	}
}

func TestWrittenAroundStopsAtMarksAndUnseenPages(t *testing.T) {
	const start, size = Address(0x10007), 6*pageSize + 5
	random := rand.New(rand.NewPCG(3, 3))
	for range 100 {
		b, suspect := newBuffer(Range{start, start + size}, Tiny, true), map[Address]bool{start - 1: true, start + size: true}
		for page := range b.pagesOf(b.Range) {
			r := b.pageRange(page)
			if random.IntN(6) > 0 {
				b.forgo(r)
				r.Start += Address(random.Uint64N(r.Size()))
				r.End = min(r.End, r.Start+Address(random.IntN(2)*random.IntN(100)))
				b.markAll(r)
			}
			for addr := r.Start; addr < r.End; addr++ {
				suspect[addr] = true
			}
		}
		addr := start + Address(random.IntN(size))
		want := Range{addr, addr + 1}
		if require.Equal(t, suspect[addr], b.mayBeUnwritten(want)); suspect[addr] {
			continue
		}
		for !suspect[want.Start-1] {
			want.Start--
		}
		for !suspect[want.End] {
			want.End++
		}
		require.Equal(t, want, b.writtenAround(Range{addr, addr + 1}))
	}
}

func TestRunsHaveEachLanesBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for range 500 {
		a := &gpuevent.Access{Size: 4 << random.IntN(3), Base: 1 << 40, Low: new(alu.Lanes), High: new(alu.Lanes)}
		lanes, address := random.Uint64()|random.Uint64()<<random.IntN(64), uint64(5<<32-256)
		for lane := range a.Low {
			a.Low[lane], a.High[lane] = uint32(address), uint32(address>>32)-uint32(random.IntN(20)/19)
			address += uint64(a.Size) * uint64(1+random.IntN(8)/7)
		}
		var seen uint64
		for run, r := range runsOf(a, lanes).all {
			require.Zero(t, seen&run)
			seen |= run
			for lane := range alu.EachLane(run) {
				require.Equal(t, r.Start, a.Address(lane))
				r.Start += Address(a.Size)
			}
			require.Equal(t, r.End, r.Start)
		}
		require.Equal(t, lanes, seen)
	}
}
