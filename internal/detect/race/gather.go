package race

import (
	"sync"

	"github.com/hsasan/hsasan/internal/gpuevent"
)

// sketchBlock is room for the patterns of scattered accesses, each of which is used once.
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

// sketch returns a footprint that lasts until the log is thinned.
func (l *accessLog) sketch(s *gpuevent.Scatter, base, lanes uint64) footprint {
	p := l.sketches.take()
	p.Sketch(s, lanes)
	l.weight += patternWeight
	return footprint{Pattern: p, Base: base, Active: lanes}
}

// scatteredFootprint mostly stops looking for a familiar pattern once a site has had none for a while.
func (o *observer) scatteredFootprint(s *space, at *site, j *gpuevent.Journal, r *gpuevent.Record) footprint {
	const erratic, rarely = 16, 64
	if at.novel <= erratic || at.novel%rarely < 2 {
		return at.footprint(j.Access(r), r.Active, &s.log) // which has all the lanes, as their offsets have 32 bits
	}
	at.novel++
	return s.log.sketch(r.Scatter(j.Values), r.Base, r.Active)
}

func (o *observer) logGather(s *space, at *site, j *gpuevent.Journal, r *gpuevent.Record) {
	o.logLoad(s, at, o.scatteredFootprint(s, at, j, r), int(r.Wave))
}
