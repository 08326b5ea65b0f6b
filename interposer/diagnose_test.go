package interposer

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/interposer/report"
)

func TestDiagnosis(t *testing.T) {
	// Two buffers with one guard page between them, and a freed one far away.
	const first, second, freed = 0x100000, 0x102000, 0x300000
	s := modelHeap(t, 4<<20, 1<<20)
	for _, start := range []Address{first, second, freed} {
		s.heap.insert(chunk{block: spanOf(start, pageSize), user: spanOf(start, 100), slab: 1})
	}
	s.modelFree(s.heap.at(freed))

	for name, c := range map[string]struct {
		address   Address
		arguments []Address
		kind      report.Kind
		region    report.Address
		hint      string
	}{
		"in a redzone":                {first + 100, nil, report.HeapBufferOverflow, first, ""},
		"nearer the next buffer":      {second - 4, nil, report.HeapBufferOverflow, second, ""},
		"the argument decides":        {second - 4, []Address{first + 8}, report.HeapBufferOverflow, first, ""},
		"in a freed buffer":           {freed + 4, []Address{first}, report.HeapUseAfterFree, freed, ""},
		"near nothing":                {0x200000, nil, report.WildAccess, 0, "not in or near any allocation"},
		"far from the only argument":  {0x200000, []Address{first}, report.WildAccess, 0, "offset 1048576 of the kernel's 100-byte argument"},
		"far, beside a wild argument": {0x200000, []Address{first, 0x200000}, report.WildAccess, 0, "not in or near any allocation"},
		"null":                        {8, []Address{0}, report.WildAccess, 0, "null pointer"},
	} {
		var r report.Report
		s.diagnose(&r, c.address, c.arguments)
		require.Equal(t, c.kind, r.Kind, name)
		if c.kind == report.WildAccess {
			require.Contains(t, r.Hints[len(r.Hints)-1], c.hint, name)
		} else {
			require.Equal(t, c.region, r.Regions[0].Start, name)
		}
	}
}
