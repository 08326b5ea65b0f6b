package jit

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// Vectors is a vector extension to translate for. Its value is its width in bytes.
type Vectors int

// The extensions.
const (
	NoVectors Vectors = 0
	AVX2      Vectors = 32
	AVX512    Vectors = 64
)

func (v Vectors) String() string {
	return [...]string{NoVectors: "portable", AVX2: "AVX2", AVX512: "AVX512"}[v]
}

// Widest returns the best extension that this CPU has. It has the narrower ones too.
func Widest() Vectors {
	switch x := &cpu.X86; {
	case !x.HasAVX2 || !x.HasFMA || !x.HasBMI1 || !x.HasBMI2:
		return NoVectors
	case x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512BW && x.HasAVX512VL && x.HasAVX512CD:
		return AVX512
	}
	return AVX2
}

// SectionSize is how many instructions are translated at once. Most of a big kernel never runs.
const SectionSize = 128

// Code is a function, of which some sections are translated.
type Code struct {
	options  Options
	code     []Instruction
	isTarget []bool

	// For each instruction of a translated section, where to enter it, and where other sections jump to it. Some have neither.
	entries, arrivals []atomic.Uintptr
	sites             []*site
	trials            []trial             // if the code journals
	deferrals         []gpuevent.Deferral // if any is not Prompt

	mu       sync.Mutex
	sections []*block
	windows  []*window
	routines map[any]*block
}

// Prepare returns a function with nothing translated yet.
func Prepare(code []Instruction, options Options) *Code {
	options.WaveSize = cmp.Or(options.WaveSize, alu.WaveSize)
	c := &Code{
		options: options, code: code, isTarget: make([]bool, len(code)),
		entries: make([]atomic.Uintptr, len(code)), arrivals: make([]atomic.Uintptr, len(code)), sites: make([]*site, len(code)),
		sections: make([]*block, len(code)/SectionSize+1), windows: make([]*window, len(code)/windowSize+1), routines: map[any]*block{},
	}
	if options.Watch.Journals {
		c.trials = make([]trial, len(code))
	}
	for i, in := range code {
		if in.Target >= 0 {
			c.isTarget[in.Target] = true
		}
		if in.Next >= 0 && in.Next != i+1 {
			c.isTarget[in.Next] = true
		}
	}
	if options.Watch.Defers {
		t := newTranslator(options)
		defer t.release()
		t.owner, t.code = c, code
		c.deferrals = t.findDeferrals()
		c.windows[0] = t.window
	}
	return c
}

// Translate translates a whole function. It fails only if the system refuses executable memory.
func Translate(code []Instruction, options Options) (*Code, error) {
	c := Prepare(code, options)
	for i := 0; i < len(code); i += SectionSize {
		if err := c.TranslateAround(i); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// TranslateAround translates the section that has an instruction, unless that has been done. The code may be running meanwhile.
func (c *Code) TranslateAround(index int) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	section := &c.sections[index/SectionSize]
	if *section != nil {
		return nil
	}
	t := newTranslator(c.options)
	defer t.release()
	t.owner, t.code, t.first = c, c.code, index/SectionSize*SectionSize
	t.end = min(t.first+SectionSize, len(c.code))
	w := &c.windows[index/windowSize]
	if *w == nil {
		*w = t.analyse(index)
	}
	t.window = *w
	*section, err = t.translateSection()
	if first := index / windowSize * windowSize; !slices.Contains(c.sections[first/SectionSize:(first+len(t.window.live)-1)/SectionSize+1], nil) {
		*w = nil
	}
	return err
}

// Run executes from an instruction on, and returns the first that it did not execute:
// one that is left to the caller, or any at all once the frame's budget is spent.
func (c *Code) Run(f *Frame, index int) int {
	for {
		entry := c.entries[index].Load()
		if entry == 0 {
			return index
		}
		if index, _ = enter(entry, f); !f.isSampled() {
			runtime.KeepAlive(c)
			return index
		}
		c.Learn(f, index)
	}
}

// ResetFloatMode gives the calling thread the default rounding and denormal handling. Go's threads
// inherit the program's, which -ffast-math and fesetround change.
func ResetFloatMode()

func enter(code uintptr, f *Frame) (index int, last *turn)
