package call

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestArgumentsAreAViewOfTheFrame(t *testing.T) {
	type arguments struct {
		_     [6]Word
		Count Uint32
		Size  uint64
	}
	table := Table{Hooks: []Hook{Checked("f", func(_ Call, a *arguments) uint32 { a.Size++; return a.Count.Get() })}}
	frame := Frame{Args: [MaxWords]uintptr{6: 0xdead00000005, 7: 41}}
	c := table.Call(&frame)
	assert.EqualValues(t, 5, c.Hook().Handle(c))
	assert.Equal(t, []uintptr{0, 0, 0, 0, 0, 0, 0xdead00000005, 42}, c.Words())
}

func TestArgumentsMustBeWholeWords(t *testing.T) {
	assert.Panics(t, func() { Event("f", GateQuery, func(Call, *struct{ A, B uint32 }) {}) })
	assert.Panics(t, func() { Event("f", GateQuery, func(Call, *struct{ P *int }) {}) })
	assert.Panics(t, func() { Event("f", GateQuery, func(Call, *[MaxWords + 1]Word) {}) })
}
