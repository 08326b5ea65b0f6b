package core

import (
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// Spread has the runtime map the block that a call is about to ask for far from all others.
// The result goes to Heap.Settle, once the block has its chunk or the call has failed.
func (c *Core) Spread(in call.Call, size uint64) (reserved mem.Address) {
	if c.Options.SpreadBuffers && size > 0 {
		reserved = c.Heap.Reserve(size)
		in.MapAt(mem.SpanOf(reserved, size))
	}
	return reserved
}
