package race_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
)

func removalBuilds() []kt.Build { return []kt.Build{builds[0], builds[1], builds[5]} }

// knownMisses are the removals that the rules forgive, because what the wave does looks like synchronisation.
var knownMisses = []string{
	"reduction_with_volatile_tail 2", // the reads are volatile
	"counting_sort 5",                // the wave has taken a ticket
}

func TestRemovalsFromClassicKernels(t *testing.T) {
	source := kt.Source(t, "classics.hip")
	forEachBuild(t, removalBuilds(), source, func(t *testing.T, _ kt.Build, r *rig) {
		var removals int
		var missed []string
		for _, kernel := range strings.Split(source, "\nKERNEL ")[1:] {
			name, _, _ := strings.Cut(kernel, "(")
			assert.Empty(t, r.summaries(r.run(name)), name)
			for n := range regexp.MustCompile(`(SYNC|ADD)\(\d`).FindAllString(kernel, -1) {
				if removals++; len(r.launch(name, kt.Linear(1024, 256), uint32(n+1))) == 0 {
					missed = append(missed, fmt.Sprint(name, " ", n+1))
				}
			}
		}
		t.Logf("caught %d of %d; missed %q", removals-len(missed), removals, missed)
		assert.Equal(t, knownMisses, missed)
	})
}

// step is a statement of a generated kernel: some work-items access one element each of one array.
type step struct {
	verb                     string // load, store or add
	array                    int
	factor, offset, from, to uint32 // work-item t takes part if it is from from to before to, at element t*factor+offset
}

// waves returns, for each element, the waves that access it.
func (s step) waves(waveSize uint32) (waves [256]uint32) {
	for t := s.from; t < s.to; t++ {
		waves[(t*s.factor+s.offset)%256] |= 1 << (t / waveSize)
	}
	return waves
}

// meet reports whether different waves access one element in two steps.
func meet(a, b step, waveSize uint32) bool {
	first, second := a.waves(waveSize), b.waves(waveSize)
	for i := range first {
		if both := first[i] | second[i]; a.array == b.array && first[i] != 0 && second[i] != 0 && both&(both-1) != 0 {
			return true
		}
	}
	return false
}

// generate returns a kernel with a barrier after each step. Removal 2n+1 takes out the nth barrier, and 2n+2 the nth step's atomic.
func generate(random *rand.Rand, name string) (source string, steps []step) {
	source = fmt.Sprintf("KERNEL %s(PARAMETERS) { IDS; u32 total = 0;\n", name)
	var types [2]string
	for i := range types {
		types[i] = []string{"u8", "u16", "u32", "u32", "u32", "u64"}[random.IntN(6)]
		if random.IntN(3) > 0 {
			source += fmt.Sprintf("SHARED %s a%d[256];\n", types[i], i)
		} else {
			source += fmt.Sprintf("%[1]s *a%[2]d = (%[1]s *)(work + (g * 2 + %[2]d) * 512);\n", types[i], i)
		}
	}
	source += "a0[t] = a1[t] = in[i + 1024]; sync();\n"
	for n := range 10 {
		s := step{verb: []string{"load", "store"}[random.IntN(2)], array: random.IntN(5) / 4, to: 256}
		s.factor, s.offset = []uint32{1, 1, 255, 3, 17, 129}[random.IntN(6)], []uint32{0, 0, 1, 64, random.Uint32N(256)}[random.IntN(5)]
		if random.IntN(2) == 0 {
			s.from = random.Uint32N(128)
			s.to = s.from + 1 + random.Uint32N(128)
		}
		if types[s.array] == "u32" && random.IntN(4) == 0 {
			s.verb, s.factor = "add", []uint32{0, 1, 4}[random.IntN(3)]
		}
		element, value := fmt.Sprintf("a%d[(t * %d + %d) %% 256]", s.array, s.factor, s.offset), fmt.Sprintf("in[i + %d]", 1024*(n+2))
		statement := map[string]string{
			"load":  "total = total * 3 + " + element + ";",
			"store": element + " = " + value + ";",
			"add":   fmt.Sprintf("if (removed != %d) add(&%s, %s); else %[2]s += %[3]s;", 2*n+2, element, value),
		}[s.verb]
		source += fmt.Sprintf("if (t >= %d && t < %d) { %s }\nif (removed != %d) sync();\n", s.from, s.to, statement, 2*n+1)
		steps = append(steps, s)
	}
	return source + "out[i] = total + a0[t] + a1[t];\n}\n", steps
}

func TestRemovalsFromGeneratedKernels(t *testing.T) {
	random, kernels := rand.New(rand.NewPCG(13, 0)), make([][]step, 16)
	var source string
	for k := range kernels {
		var text string
		text, kernels[k] = generate(random, fmt.Sprint("k", k))
		source += text
	}
	forEachBuild(t, removalBuilds(), source, func(t *testing.T, _ kt.Build, r *rig) {
		var races, caught, harmless int
		for k, steps := range kernels {
			try := func(removed int, isRace bool, involved ...step) {
				found := r.summaries(r.launch(fmt.Sprint("k", k), kt.Linear(1024, 256), uint32(removed)))
				if !isRace {
					harmless++
					assert.Empty(t, found, "k%d without %d: %v", k, removed, involved)
					return
				}
				// A load of few or scattered elements is forgiven beside an atomic.
				if races++; len(found) > 0 {
					caught++
				} else if !slices.ContainsFunc(involved, func(s step) bool { return s.verb == "add" }) {
					t.Errorf("k%d without %d is missed: %v", k, removed, involved)
				}
			}
			try(0, false)
			for n, s := range steps {
				if s.verb == "add" {
					try(2*n+2, meet(s, s, r.waveSize), s)
				}
				if n+1 < len(steps) {
					next := steps[n+1]
					try(2*n+1, meet(s, next, r.waveSize) && (s.verb != next.verb || s.verb == "store"), s, next)
				}
			}
		}
		t.Logf("caught %d of %d, and was silent on %d that are harmless", caught, races, harmless)
		assert.Greater(t, caught, races*4/5)
	})
}
