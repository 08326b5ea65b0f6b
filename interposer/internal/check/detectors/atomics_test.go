package detectors

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hsasan/hsasan/interposer/report"
)

func TestAtomicsAreKnownByTheirSource(t *testing.T) {
	source := []string{
		1: "  __hip_atomic_store(&flag, in[i], order, scope);",
		2: "  x = ATOMIC_LOAD(p);",
		3: "#pragma omp atomic write",
		4: "  last = i;",
		5: "  last = i; // not an atomic_store",
	}
	lineOf := func(f report.Frame) string { return source[max(f.Line, 0)] }
	for frame, want := range map[report.Frame]bool{
		{Line: 1, Column: 3}: true, {Line: 1, Column: 29}: false, {Line: 1, Column: 900}: false, {Line: 1}: false,
		{Line: 2, Column: 7}: true, {Line: 2, Column: 5}: false,
		{Line: 3, Column: 1}: true, {Line: 4, Column: 8}: true, {Line: 5, Column: 8}: false,
		{Function: "rocprim::detail::atomic_store(unsigned __int128*, unsigned __int128)"}: true,
		{Function: "std::__atomic_base<int>::load(std::memory_order) const"}:               true,
		{Function: "non_atomic_store(int*)"}:                                               false,
		{Function: "atomic_store_test(int*)"}:                                              false,
	} {
		assert.Equal(t, want, isAtomic(frame, lineOf), "%+v", frame)
	}
}
