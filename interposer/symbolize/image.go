// Package symbolize turns addresses in host code and in GPU code objects into functions and lines.
package symbolize

import (
	"runtime/debug"
	"slices"
	"sync"

	"github.com/hsasan/hsasan/interposer/report"
)

// Image is an ELF file in memory. It is read when first asked, and is safe for concurrent use.
type Image struct {
	name string

	mu      sync.Mutex
	load    func() // nil once it has run
	symbols symbolTable
	debug   *debugInfo
	sources sources
	cache   map[uint64]report.Stack
}

// NewImage returns the image of a code object. It keeps elf, which must not change.
func NewImage(name string, elf []byte) *Image {
	image := &Image{name: name}
	image.load = func() {
		if file := parseELF(elf); file != nil {
			image.symbols = file.symbols()
			image.debug = file.debugInfo()
			image.sources = file.embeddedSources()
		}
	}
	return image
}

// Frames describes the instruction at vaddr, innermost inlined function first, giving each frame pc.
// There is always a frame, if only with the module and offset.
func (im *Image) Frames(pc report.Address, vaddr uint64) report.Stack {
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.load != nil {
		attempt(im.load)
		im.load, im.cache = nil, make(map[uint64]report.Stack)
	}
	if im.cache[vaddr] == nil {
		im.cache[vaddr] = im.lookUp(vaddr)
	}
	frames := slices.Clone(im.cache[vaddr])
	for i := range frames {
		frames[i].PC, frames[i].Module, frames[i].Offset = pc, im.name, vaddr
	}
	return frames
}

func (im *Image) lookUp(vaddr uint64) report.Stack {
	var frames report.Stack
	if im.debug != nil {
		attempt(func() { frames = im.debug.frames(vaddr) })
	}
	if len(frames) == 0 {
		frames = make(report.Stack, 1)
	}
	var symbol string
	attempt(func() { symbol = im.symbols.find(vaddr) })
	// Debug information may have only a bare name, for a static function or with -gline-tables-only.
	if outermost := &frames[len(frames)-1]; outermost.Function == "" || isMangled(symbol) && !isMangled(outermost.Function) {
		outermost.Function = symbol
	}
	for i := range frames {
		frames[i].Function = Demangle(frames[i].Function)
	}
	return im.sources.annotate(frames)
}

// attempt gives up on a step that panics. debug/elf and debug/dwarf are not hardened against
// malformed files, a mapped file can shrink, and a report is better without names than lost.
func attempt(step func()) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	step()
}
