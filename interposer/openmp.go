package interposer

import (
	"github.com/hsasan/hsasan/interposer/gomp"
	"github.com/hsasan/hsasan/interposer/options"
)

// SeparableMaps returns the variables of a GCC target construct that are to get exact buffers of their own.
func (s *Sanitizer) SeparableMaps(maps []gomp.Map) []gomp.Map {
	o := &s.core.Options
	if !o.Checks || o.Guard == options.GuardEnd && o.GuardAlign < gomp.BufferAlignment {
		return nil
	}
	return gomp.Separable(maps)
}
