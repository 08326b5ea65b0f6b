package isa_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/isa"
)

// hipBLASLt's kernels for gfx1201 address a tile this way, and hand the result to WMMA.
func TestGlobalTransposingLoadOfBytes(t *testing.T) {
	const arch = isa.Arch("gfx1201")
	in, err := isa.Decode(arch, kt.Assemble(t, arch, "global_load_tr_b64 v[0:1], v2, s[0:1]")[0])
	require.NoError(t, err)
	for lane := range 32 {
		for n := range 8 {
			k, row := lane/8*4+lane%4, lane/4%2*8+n
			toLane, toBit := in.Transposition().Destination(lane, n)
			require.Equal(t, []int{row + k/8*16, k % 8 * 8}, []int{toLane, toBit})
		}
	}
}
