package inspect

import (
	"encoding/binary"
	"slices"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/internal/debuginfo"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// MovedLDS lists where an instrumented kernel's __shared__ variables lie in the buffer that stands in for its LDS.
func MovedLDS(d *work.Dispatch) (variables []mem.Span) {
	k, ok := kernelOf(d)
	if !ok {
		return nil
	}
	i := slices.IndexFunc(k.object.Globals, func(g codeobject.Global) bool { return g.Name == "llvm.amdgcn.sw.lds."+k.Kernel.Name+".md" })
	if i < 0 {
		return nil
	}
	// Each row is an offset, a size, and the size with its redzone. The kernel itself fills in those of the dynamic part.
	const rowSize = 12
	table, next := k.read(mem.SpanOf(k.object.Delta+mem.Address(k.object.Globals[i].Address), k.object.Globals[i].Size)), mem.Address(0)
	for ; len(table) >= rowSize; table = table[rowSize:] {
		word := func(n int) uint64 { return uint64(binary.LittleEndian.Uint32(table[4*n:])) }
		if word(1) == 0 {
			return append(variables, mem.SpanOf(next, uint64(k.LDSSize-min(k.LDSSize, k.staticLDS()))))
		}
		variables, next = append(variables, mem.SpanOf(mem.Address(word(0)), word(1))), mem.Address(word(0)+word(2))
	}
	return variables
}

// movedVariable names one of those by its size, and failing that by the source. It returns all that it may be.
func (k *kernel) movedVariable(region *diagnose.Region, subscripted string) (*report.Variable, []debuginfo.Variable) {
	if !k.hasDebugInfo() {
		return nil, nil
	}
	candidates := slices.DeleteFunc(k.debug.Declared(k.segment()), func(v debuginfo.Variable) bool { return v.Type.Size != region.Size() })
	for _, v := range candidates {
		if len(candidates) == 1 || v.Name == subscripted {
			return locate(v, report.InShared, int64(region.Address-region.Start)), nil
		}
	}
	return nil, candidates
}
