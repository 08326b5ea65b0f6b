package gomp

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSeparable(t *testing.T) {
	const intAligned, pageAligned = 2 << 8, 12 << 8
	x, y := Map{0x1000, 400, toFrom}, Map{0x1000 + 400, 40, implicit | toFrom}
	for name, c := range map[string]struct{ maps, want []Map }{
		"neighbours":            {[]Map{x, y}, []Map{x, y}},
		"values and pointers":   {[]Map{{0x1004, 0, firstPrivateInt}, x, {0x1008, 0, attach}}, []Map{x}},
		"slack is dropped":      {[]Map{{0x1000, 400, toFrom | intAligned}}, []Map{x}},
		"large alignment stays": {[]Map{{0x1000, 4, pageAligned}}, []Map{{0x1000, 4, pageAligned}}},
		"absent or empty":       {[]Map{{0, 8, toFrom}, {0x1000, 0, toFrom}}, nil},
		"overlap":               {[]Map{x, {0x1100, 4, alwaysTo}, y}, []Map{y}},
		"a pointer inside":      {[]Map{x, {0x1008, 0, pointer}, y}, []Map{y}},
		"structure members":     {[]Map{{0x1000, 1, structure}, x, y}, []Map{y}},
		"an unknown kind":       {[]Map{x, {0x9000, 8, 0x30}}, nil},
	} {
		assert.Equal(t, c.want, Separable(c.maps), name)
	}
}

func TestWithoutSlack(t *testing.T) {
	assert.Equal(t, []uint64{400, 408, 7}, []uint64{WithoutSlack(407, 400), WithoutSlack(408, 400), WithoutSlack(7, 0)})
}
