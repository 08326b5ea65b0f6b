package uninit

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute"
)

const copiedBytes = 4*32768 + 64

// patchy returns a buffer of which the first dword and some stretches are written: by a copy, or else unseen.
func (r *rig) patchy(random *rand.Rand) *kt.Buffer {
	b := r.fresh(copiedBytes)
	tracked := r.memory.regionAt(Address(b.Address)).buffer
	for at := 0; at < copiedBytes; at += random.IntN(1 << random.IntN(12)) {
		end := min(at+4+random.IntN(1<<random.IntN(12)), copiedBytes)
		if at > 0 && random.IntN(4) == 0 {
			at, end = (at+3)&^3, end&^3
		} else {
			tracked.unmark(Range{tracked.Start + Address(at), tracked.Start + Address(end)})
		}
		for ; at < end; at++ {
			b.Bytes[at] = byte(at % 100)
		}
	}
	return b
}

// survey describes each dword of a buffer: its bytes that are, and which buffer they came from.
func (r *rig) survey(b *kt.Buffer, names map[*buffer]string) (bytes []byteSet, sources map[string]bool) {
	tracked, sources := r.memory.regionAt(Address(b.Address)).buffer, map[string]bool{}
	for at := tracked.Start; at < tracked.End; at += 4 {
		var found byteSet
		if tracked.mayBeUnwritten(Range{at, at + 4}) {
			found = tracked.unwrittenBytes(at, 4, r)
		}
		if from := tracked.copiedFrom(at); found != 0 && from != nil {
			sources[names[from.buffer]] = true
			require.True(r, from.Load.Access.Address <= from.Address && from.Address < from.Load.Access.Address+16)
		}
		bytes = append(bytes, found)
	}
	return bytes, sources
}

type outcome struct {
	bytes   [2][]byteSet
	sources [2]map[string]bool
	details []string
}

func (o outcome) require(t *testing.T, want outcome, label string) {
	t.Helper()
	require.Equal(t, want.details, o.details, label)
	require.Equal(t, want.sources, o.sources, label)
	for i := range o.bytes {
		for dword, bytes := range o.bytes[i] {
			if bytes != want.bytes[i][dword] {
				require.Equal(t, want.bytes[i][dword], bytes, "%s: dword %d of buffer %d", label, dword, i)
			}
		}
	}
}

func (r *rig) copyPatches(kernel string, seed uint64, isTargetWritten bool) (o outcome, traced int64) {
	random, other := rand.New(rand.NewPCG(seed, 1)), r.device.Allocate(copiedBytes)
	buffers, names := [...]*kt.Buffer{r.patchy(random), r.patchy(random)}, map[*buffer]string{}
	for i, b := range buffers {
		names[r.memory.regionAt(Address(b.Address)).buffer] = [...]string{"from", "to"}[i]
	}
	if to := r.memory.regionAt(Address(buffers[1].Address)).buffer; isTargetWritten {
		to.unmark(to.Range)
	}
	tool := &tracedCounter{Tool: NewTool(r.memory, nil, func(f Finding) { o.details = append(o.details, f.Detail) })}
	d := r.module.Dispatch(kernel, kt.Linear(64*128, 128), buffers[0], buffers[1], other, uint32(seed%2*5))
	d.Tools, d.WaveSlots = slices.Concat(r.before, []gpuevent.Tool{tool}), 1
	require.NoError(r, r.device.Execute(d), kernel)
	require.Empty(r, r.device.Violations(), kernel)
	for i, b := range buffers {
		o.bytes[i], o.sources[i] = r.survey(b, names)
	}
	return o, tool.traced.Load()
}

// The interpreter announces each access, and so defers none.
func TestJournalsMoveMarksAsTracingDoes(t *testing.T) {
	source, traces := kt.Source(t, "copies.hip"), regexp.MustCompile(`stops_between|uses_too|reads_back`)
	chosen, seeds := []kt.Build{builds[0], builds[7]}, uint64(3)
	if kt.Brief() {
		chosen, seeds = chosen[:1], 1
	}
	for _, build := range chosen {
		t.Run(build.String(), func(t *testing.T) {
			t.Parallel()
			object, tunings := build.Compile(t, source), kt.Tunings()
			rigWith := func(tuning compute.Tuning, before ...gpuevent.Tool) *rig {
				r := newRig(t, kt.NewTunedDevice(t, tuning), build.Arch, object)
				r.before = before
				return r
			}
			best := tunings[len(tunings)-1]
			interpreter, others := rigWith(tunings[0]), []*rig{rigWith(best), rigWith(best, likeRaces{}), rigWith(compute.Tuning{Vectors: best.Vectors})}
			for _, match := range regexp.MustCompile(`(?m)^COPY\((\w+)\)`).FindAllStringSubmatch(source, -1) {
				for seed := range seeds {
					kernel := match[1]
					want, _ := interpreter.copyPatches(kernel, seed, seed == 2)
					for i, r := range others {
						got, traced := r.copyPatches(kernel, seed, seed == 2)
						got.require(t, want, fmt.Sprintf("%s, seed %d, rig %d", kernel, seed, i))
						if len(tunings) > 1 && !traces.MatchString(kernel) {
							assert.Less(t, traced, int64(32), "%s, seed %d, rig %d", kernel, seed, i)
						}
					}
				}
			}
		})
	}
}
