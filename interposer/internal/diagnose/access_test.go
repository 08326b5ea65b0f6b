package diagnose

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

func TestExplain(t *testing.T) {
	buffer := func(start mem.Address) *heap.Snapshot {
		return &heap.Snapshot{Chunk: heap.Chunk{Block: mem.SpanOf(start, mem.PageSize), User: mem.SpanOf(start, 100)}}
	}
	// Two buffers with one guard page between them, and a freed one far away.
	first, second, freed := buffer(0x100000), buffer(0x102000), buffer(0x300000)
	freed.State, freed.Freed.Known = heap.Quarantined, true
	given, wild := Argument{Pointer: 0x100008, Chunk: first}, Argument{Pointer: 0x200000}

	for name, c := range map[string]struct {
		Location
		kind   report.Kind
		region *heap.Snapshot
		hint   string
	}{
		"in a redzone":           {Location{Address: 0x100064, Holder: first, Nearest: first}, report.HeapBufferOverflow, first, ""},
		"nearer the next buffer": {Location{Address: 0x101ffc, Nearest: second}, report.HeapBufferOverflow, second, ""},
		"the argument decides":   {Location{Address: 0x101ffc, Nearest: second, Arguments: []Argument{given}}, report.HeapBufferOverflow, first, ""},
		"in a freed buffer":      {Location{Address: 0x300004, Holder: freed, Arguments: []Argument{given}}, report.HeapUseAfterFree, freed, ""},
		"near nothing":           {Location{Address: 0x200000, Nearest: second}, report.WildAccess, nil, "not in or near any allocation"},
		"mapped, near a buffer":  {Location{Address: 0x101ffc, Nearest: second, Mapped: true}, report.WildAccess, nil, "not registered"},
		"null":                   {Location{Address: 8, Arguments: []Argument{{}}}, report.WildAccess, nil, "null pointer"},
		"far from the only argument": {
			Location{Address: 0x200000, Arguments: []Argument{given}}, report.WildAccess, nil, "offset 1048576 of the kernel's 100-byte argument",
		},
		"far, beside a wild argument": {
			Location{Address: 0x200000, Arguments: []Argument{given, wild}}, report.WildAccess, nil, "not in or near any allocation",
		},
	} {
		var f Finding
		f.Explain(&c.Location)
		require.Equal(t, c.kind, f.Kind, name)
		if c.region == nil {
			assert.Contains(t, f.Hints[len(f.Hints)-1], c.hint, name)
		} else {
			assert.Equal(t, c.region.User, f.Regions[0].Span, name)
		}
	}
}

func TestLongJumps(t *testing.T) {
	const gibibyte, first, second = 1 << 30, 0x2000_0000_0000, 0x2003_4234_0000
	buffer := func(start mem.Address, size uint64) *heap.Snapshot {
		return &heap.Snapshot{Chunk: heap.Chunk{Block: mem.SpanOf(start, size).Pages(), User: mem.SpanOf(start, size)}}
	}
	small, huge, other := buffer(first, 400), buffer(first, 12*gibibyte), buffer(second, 400)
	for name, c := range map[string]struct {
		from   *heap.Snapshot
		offset int64
		size   uint64
		hint   string
	}{
		"a wrong pitch":            {small, 1 << 20, 4, "far out of range: the address is at offset 1048576."},
		"far below":                {small, -1 << 20, 4, "offset -1048576."},
		"unsigned, past a second":  {small, 4 * (1<<32 - 1), 4, "4294967295, with 4-byte elements, is -1 in an unsigned"},
		"a field of a structure":   {small, 12*(1<<32-2) + 4, 4, "4294967294, with 12-byte elements, is -2 in"},
		"a page fault has no size": {small, 8 * (1<<32 - 512), 0, "with 8-byte elements, is -512 in"},
		"signed, a small buffer":   {small, -4 << 31, 4, "-2147483648, with 4-byte elements, is what 2147483648 becomes"},
		"signed, a huge buffer":    {huge, 4 * (5<<29 - 1<<32), 4, "-1610612736, with 4-byte elements, is what 2684354560 becomes"},
	} {
		a := mem.Address(first + c.offset)
		f := Finding{Access: &report.Access{Size: c.size}, By: Actor{OnGPU: true}}
		f.Explain(&Location{Address: a, Nearest: other, Arguments: []Argument{{Pointer: second, Chunk: other}, {Pointer: first, Chunk: c.from}}})
		require.Equal(t, report.HeapBufferOverflow, f.Kind, name)
		assert.Equal(t, c.from.User, f.Regions[0].Span, name)
		assert.Contains(t, f.Hints[0], c.hint, name)
	}

	const a = first + gibibyte
	for name, l := range map[string]Location{
		"a stale argument is nearer": {Address: a, Nearest: small, Arguments: []Argument{{Pointer: first, Chunk: small}, {Pointer: a - 8}}},
		"host memory":                {Address: a, Nearest: small, Arguments: []Argument{{Pointer: first, Chunk: small}}, Mapped: true},
		"beyond any index":           {Address: first - 1<<40, Nearest: small, Arguments: []Argument{{Pointer: first, Chunk: small}}},
	} {
		var f Finding
		f.Explain(&l)
		assert.Equal(t, report.WildAccess, f.Kind, name)
	}
}

func TestKeysTellBugsApartButNotTheirRepeats(t *testing.T) {
	key := func(change func(*Finding)) string {
		f := Finding{
			Kind: report.HeapBufferOverflow, Access: &report.Access{Direction: report.Read, Address: 8}, Regions: []Region{{}}, Suspects: []Suspect{{}},
			By: WorkItem(&work.Dispatch{}, gpuevent.Site{}),
		}
		change(&f)
		return f.Key()
	}
	plain := key(func(*Finding) {})
	assert.Equal(t, plain, key(func(f *Finding) {
		f.Address, f.Access.Size, f.By.Site.WorkItem[0], f.By.Launch.At, f.By.Launch.By.Thread, f.Regions[0].Start = 1, 2, 3, 4, 5, 6
	}))
	atEnd := func(f *Finding) { f.Regions[0].End = 8 }
	assert.NotEqual(t, key(atEnd), key(func(f *Finding) { atEnd(f); f.Access.Size = 2 }), "a suppression may allow only the smaller")
	for name, change := range map[string]func(*Finding){
		"kind":       func(f *Finding) { f.Kind = report.HeapUseAfterFree },
		"direction":  func(f *Finding) { f.Access.Direction = report.Write },
		"pc":         func(f *Finding) { f.By.Site.PC = 4 },
		"callers":    func(f *Finding) { f.By.Site.Callers = []gpuevent.Address{4} },
		"launch":     func(f *Finding) { f.By.Launch.By.Stack = 1 },
		"call":       func(f *Finding) { f.By.Call.Stack = 1 },
		"allocation": func(f *Finding) { f.Regions[0].Allocated.Stack = 1 },
		"variable":   func(f *Finding) { f.Regions[0].Symbol = "table" },
		"suspect":    func(f *Finding) { f.Suspects[0].By = stack.Trace{Stack: 1} },
		"previous":   func(f *Finding) { f.Previous = []Previous{{}} },
	} {
		assert.NotEqual(t, plain, key(change), name)
	}
}
