package race

import (
	"sync"

	"github.com/hsasan/hsasan/internal/gpuevent"
)

// sketchBlock is room for the patterns of gathers, each of which is used once.
type sketchBlock [64]gpuevent.Pattern

var spareSketches = sync.Pool{New: func() any { return new(sketchBlock) }}

// sketches holds those of a log.
type sketches struct {
	blocks []*sketchBlock
	used   int
}

func (s *sketches) take() *gpuevent.Pattern {
	const size = len(sketchBlock{})
	if s.used%size == 0 {
		s.blocks = append(s.blocks, spareSketches.Get().(*sketchBlock))
	}
	s.used++
	return &s.blocks[len(s.blocks)-1][(s.used-1)%size]
}

func (s *sketches) recycle() {
	for _, b := range s.blocks {
		spareSketches.Put(b)
	}
	clear(s.blocks)
	s.blocks, s.used = s.blocks[:0], 0
}

// logGather mostly stops looking for a familiar pattern once a site has had none for a while.
func (o *observer) logGather(j *gpuevent.Journal, r *gpuevent.Record) {
	const erratic, rarely = 16, 64
	s, at, wave := &o.global, o.siteOf(j.Expander, r), int(r.Wave)
	if at.novel <= erratic || at.novel%rarely < 2 {
		a := j.Access(r)
		for lanes := a.Lanes; lanes != 0; {
			f := at.footprint(a, lanes, &s.log)
			o.logLoad(s, at, f, wave)
			lanes &^= f.Active
		}
		return
	}
	p := s.log.sketches.take()
	p.Sketch(r.Scatter(j.Values), r.Active)
	s.log.append(at, footprint{Pattern: p, Base: r.Base, Active: r.Active}, s.now, wave, o.synced.has(wave))
	at.novel, s.log.weight = at.novel+1, s.log.weight+patternWeight
}
