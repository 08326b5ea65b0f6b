package uninit

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
)

// consumer uses every result, as the program that asked for them would.
const consumer = "\nKERNEL consume(u32 *results) { results[ID(x)] += 1; }\n"

// litter leaves junk in LDS and scratch, as earlier kernels do, so that a missed bug still changes the result.
type litter struct {
	gpuevent.Ignore
	littered uint64
}

func (*litter) Subscriptions() gpuevent.Events { return gpuevent.ScratchAccesses }

func (*litter) Begin(g *gpuevent.Workgroup) gpuevent.Observer {
	copy(g.LDS, bytes.Repeat([]byte{0x5a}, len(g.LDS)))
	return &litter{}
}

func (l *litter) Access(a *gpuevent.Access) {
	if wave := uint64(1) << a.Wave.Number(); l.littered&wave == 0 {
		l.littered |= wave
		for i := range a.Wave.Scratch() {
			a.Wave.Scratch()[i] = 0x5a5a5a5a
		}
	}
}

// mutant is a launch that lacks one initialisation, or none.
type mutant struct {
	kernel string
	// unwritten is the part of the input, or of the zeroed output, that the host leaves out.
	unwrittenInput, unwrittenOutput Range
}

// tally counts the mutants whose results differ from the correct kernel's.
type tally struct{ harmful, caught int }

// try returns the output, and whether there was a finding.
func (r *rig) try(m mutant, input []byte, outputSize int, shape kt.Shape, more ...any) (output []byte, found bool) {
	upload := func(data []byte, omitted Range) *kt.Buffer {
		b, staged := r.fresh(len(data)), r.device.Allocate(len(data))
		copy(staged.Bytes, data)
		r.copy(b, 0, staged, 0, int(omitted.Start))
		r.copy(b, int(omitted.End), staged, int(omitted.End), len(data)-int(omitted.End))
		return b
	}
	in, out := upload(input, m.unwrittenInput), upload(make([]byte, outputSize), m.unwrittenOutput)
	found = len(r.launch(m.kernel, shape, append([]any{in, out}, more...)...)) > 0
	output = bytes.Clone(out.Bytes)
	return output, found || len(r.launch("consume", kt.Linear(uint32(outputSize/4), 128), out)) > 0
}

func (score *tally) judge(r *rig, original mutant, mutants []mutant, try func(mutant) ([]byte, bool)) {
	want, accused := try(original)
	assert.False(r, accused, "the correct %s", original.kernel)
	for _, m := range mutants {
		if got, found := try(m); !bytes.Equal(got, want) {
			score.harmful++
			if score.caught += when(found, 1); !found {
				r.Logf("missed %+v", m)
			}
		}
	}
}

func randomBytes(random *rand.Rand, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
}

func seeds() uint64 {
	if n, err := strconv.ParseUint(os.Getenv("HSASAN_TEST_SEEDS"), 10, 64); err == nil {
		return n
	}
	return 1
}

func TestRemovedInitialisationsInClassicKernels(t *testing.T) {
	source := kt.Source(t, "classic.hip")
	removals := map[string][]mutant{}
	for _, match := range regexp.MustCompile(`INSTANCE\((\w+), ([1-9])\)`).FindAllStringSubmatch(source, -1) {
		removals[match[1]] = append(removals[match[1]], mutant{kernel: match[1] + "_" + match[2]})
	}
	for _, build := range builds[:2] {
		build.Flags += " -std=c++17"
		r, score := newRig(t, kt.NewDevice(t), build.Arch, build.Compile(t, source+consumer)), tally{}
		r.before = []gpuevent.Tool{&litter{}}
		for seed := range seeds() {
			for name, mutants := range removals {
				random := rand.New(rand.NewPCG(seed, 6))
				n := 81 + random.Uint32N(40) + 128*uint32(seed%2)
				input, hole := randomBytes(random, 4*int(n)), Address(4*random.Uint32N(n/16*16))
				original := mutant{kernel: name + "_0"}
				mutants = append(mutants,
					mutant{kernel: original.kernel, unwrittenInput: Range{hole, hole + 4}},
					mutant{kernel: original.kernel, unwrittenOutput: Range{0, 4}})
				score.judge(r, original, mutants, func(m mutant) ([]byte, bool) { return r.try(m, input, 1024, kt.Linear(256, 128), n) })
			}
		}
		t.Logf("%v: caught %d of %d", build, score.caught, score.harmful)
		assert.Greater(t, score.harmful, 20)
		assert.GreaterOrEqual(t, score.caught*100, score.harmful*85)
	}
}

func TestRemovedInitialisationsInGeneratedKernels(t *testing.T) {
	const kernels, items, size = 3, 64, 64 * 8 * kt.Words
	arrays := []string{"few[12]", "many[80]", "bytes[71]"}
	for _, build := range builds[:2] {
		build.Flags += " -std=c++17 -fwrapv"
		var score tally
		for seed := range seeds() {
			// The macro that defines a kernel is repeated, each time with one array's initialiser left out.
			generated := kt.Generate(seed, kernels)
			source := generated
			define := regexp.MustCompile(`(?s)#define DEFINE.*?ENTRY\(name\)\n`).FindString(generated)
			bodies := regexp.MustCompile(`(?s)DEFINE\(k0.*`).FindString(generated)
			for i, array := range arrays {
				source += "#undef DEFINE\n" + strings.Replace(define, array+" = {}", array, 1) +
					strings.ReplaceAll(bodies, "DEFINE(k", fmt.Sprintf("DEFINE(without%d_k", i))
			}
			r := newRig(t, kt.NewDevice(t), build.Arch, build.Compile(t, source+consumer))
			r.before = []gpuevent.Tool{&litter{}}
			random := rand.New(rand.NewPCG(seed, 7))
			input := randomBytes(random, size)
			for k := range kernels {
				original := mutant{kernel: fmt.Sprint("k", k)}
				var mutants []mutant
				for i := range arrays {
					mutants = append(mutants, mutant{kernel: fmt.Sprintf("without%d_%s", i, original.kernel)})
				}
				for range 8 {
					hole := Address(8 * random.IntN(size/8))
					mutants = append(mutants, mutant{kernel: original.kernel, unwrittenInput: Range{hole, hole + 8}})
				}
				score.judge(r, original, mutants, func(m mutant) ([]byte, bool) { return r.try(m, input, size, kt.Linear(items, items)) })
			}
		}
		t.Logf("%v: caught %d of %d", build, score.caught, score.harmful)
		assert.Greater(t, score.harmful, 15)
		assert.GreaterOrEqual(t, score.caught*100, score.harmful*75)
	}
}
