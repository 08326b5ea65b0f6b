package compute

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"
)

// Profile records where an engine's time goes. Its methods do nothing on a nil one.
type Profile struct {
	// Times gets lines of a name, a count and nanoseconds, between tabs, after each dispatch. They are to be added up by name.
	// "kernels" is the workers' whole time, of which the others are parts: "decoding", "translating", and for
	// interpreting, "cold MNEMONIC" in code that is not translated and "handed back MNEMONIC" in code that is.
	Times io.Writer
	// Symbols gets the lines of a perf map, which names each piece of translated code by what it was made for.
	Symbols io.Writer

	mu     sync.Mutex
	totals map[activity]*total
}

type activity struct{ kind, mnemonic string }

type total struct {
	count int
	time  time.Duration
}

// add counts some work that began at a time.
func (p *Profile) add(what activity, count int, began time.Time) {
	if p == nil {
		return
	}
	elapsed := time.Since(began)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.totals == nil {
		p.totals = map[activity]*total{}
	}
	t := p.totals[what]
	if t == nil {
		t = &total{}
		p.totals[what] = t
	}
	t.count, t.time = t.count+count, t.time+elapsed
}

func (p *Profile) now() (now time.Time) {
	if p != nil {
		now = time.Now()
	}
	return now
}

// timed has a handler count as interpreting.
func (p *Profile) timed(h handler) handler {
	if p == nil {
		return h
	}
	return func(w *wave, o *instruction) {
		what := activity{"cold ", o.Inst.Name}
		if w.fn.translated(o, w.Mode) != nil {
			what.kind = "handed back "
		}
		began := time.Now()
		h(w, o)
		p.add(what, 1, began)
	}
}

// flush writes in one piece, so that processes can share a file. A profile is not worth failing a kernel for.
func (p *Profile) flush() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var lines bytes.Buffer
	for what, t := range p.totals {
		fmt.Fprintf(&lines, "%s%s\t%d\t%d\n", what.kind, what.mnemonic, t.count, t.time)
	}
	clear(p.totals)
	_, _ = p.Times.Write(lines.Bytes())
}

func (p *Profile) symbols() io.Writer {
	if p == nil {
		return nil
	}
	return p.Symbols
}
