package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListing(t *testing.T) {
	tests, err := parseListing([]byte(`{"testsuites": [
		{"name": "a/B", "testsuite": [{"name": "c/0", "value_param": "(1, 2)"}, {"name": "DISABLED_d"}]},
		{"name": "DISABLED_e", "testsuite": [{"name": "f"}]}]}`))
	require.NoError(t, err)
	assert.Equal(t, []listed{{"a/B", "c/0", "(1, 2)"}}, tests)

	_, err = parseListing([]byte(`{"testsuites": [`))
	assert.Error(t, err)
}

func TestRocBLASSize(t *testing.T) {
	for _, c := range []struct {
		name, parameter string
		want            float64
	}{
		{"blas3/x", `{ function: "gemm", M: 100, N: 200, K: 300, lda: 100, batch_count: 2 }` + "\n", 2 * 100 * 200 * 300},
		{"blas3/x", `{ M: 200, N: 50 }`, 200 * 200 * 50},
		{"blas3/x", `{ M: 2, N: 2, K: 2, ldb: 5000 }`, 32 * 5000 * 2},
		{"blas2/x", `{ N: 10, stride_a: 20 }`, 32 * 10 * 10},
		{"blas1/x", `{ N: 10, incx: -3 }`, 32 * 30},
		{"blas1/x", `{ N: 0 }`, 0},
		{"blas2/x", `{ M: 4, N: 4, batch_count: -1 }`, 0},
	} {
		assert.Equal(t, c.want, rocBLASSize(c.name, parseCase(c.parameter)), c.parameter)
	}
}

func TestOnlyOrdinaryCasesAreSampled(t *testing.T) {
	assert.True(t, parseCase(`{ name: "n", category: "pre_checkin" }`).ordinary())
	assert.False(t, parseCase(`{ name: "quick", category: "known_bug" }`).ordinary())
}

func TestHipBLASLtSize(t *testing.T) {
	routine, size := describeHipBLASLt(listed{
		"_/matmul_test", "matmul/quick_matmul_24_f16_rf16_r_NT_32_1_64_1_32_32_0", `{ name: "matmul_24", category: "quick", batch_count: 3 }`,
	})
	assert.Equal(t, "matmul_24", routine)
	assert.Equal(t, 32*16*64*3.0, size)
}

func TestRocSOLVERSize(t *testing.T) {
	assert.Equal(t, 50.0, rocSOLVERSize("({ 20, 50, 0 }, { -2, N })"))
	assert.Zero(t, rocSOLVERSize("({ 0, 50 }, U)"))
	assert.Zero(t, rocSOLVERSize("({ 20, 50 }, -1)"))
}

func TestRocSPARSESize(t *testing.T) {
	assert.Equal(t, 500.0, rocSPARSESize(parseCase(`{ function: "csrmv", M: 500, N: 32, K: -1, block_dim: 2 }`)))
	assert.Equal(t, 500*16*2.0, rocSPARSESize(parseCase(`{ function: "bsrmm", M: 500, N: 32, K: 8, block_dim: 8 }`)))
	assert.Zero(t, rocSPARSESize(parseCase(`{ function: "csrmv", M: 0, N: 32 }`)))
}

func TestRocFFTSize(t *testing.T) {
	assert.Equal(t, 3*738.0, rocFFTSize("vs_fftw/real_forward_len_9_81_double_ip_batch_3_istride_82_1_R_ostride_41_1_HI_idist_738_odist_369_ioffset_0_0"))
	assert.Equal(t, 64*64.0, rocFFTSize("vs_fftw/complex_forward_len_64_single_op_batch_64_istride_64_CI_ostride_64_CI_idist_1_odist_1_ioffset_0_0"))
}

func TestMIOpenSize(t *testing.T) {
	for parameter, want := range map[string]float64{
		" N:64 C:0 D:0 H:2 W:256 dim:1 eps:1e-05":                                    64 * 2 * 256,
		"(3, (N: 2 C:4 H:8 W:8 k: 64 y:3 x:3 pad_y:1 pad_x:1 stride_y:2))":           2 * 4 * 8 * 8 * 64 * 9 / 32,
		"((IterMax:5), 1, (x:(1, none, {2,8,4,4}, {}), w:(1, none, {64,8,1,1}, {}))": 5 * 512,
		"adam_w input:16x3x3 lr:0.001":                                               16 * 9,
		"({ 16, 4, 8 }, 0.5, { 7, 11 })":                                             16 * 4 * 8,
		"Dims Length: 32 7 7  dim:0":                                                 32 * 49,
		`{ "--float --input 2 16 50x50" }`:                                           0,
		"56-byte object <F0-87 D9-6B>":                                               0,
	} {
		assert.Equal(t, want, miopenSize(parameter), parameter)
	}
}

func TestOperations(t *testing.T) {
	operations, err := parseOperations([]byte(`"backend_name","op_name","op_params","supported"
"ROCm0","ADD","type=f16,ne=[10,5,4,3],nr=[1,1,1,2],nf=7","1"
"ROCm0","MUL_MAT","type_a=q4_0,m=512,n=100,k=256,bs=[2,3],per=[0,3,2,1]","0"
`))
	require.NoError(t, err)
	require.Len(t, operations, 2)
	assert.Equal(t, "ADD(type=f16,ne=[10,5,4,3],nr=[1,1,1,2],nf=7)", operations[0].name())
	assert.True(t, operations[0].supported)
	assert.False(t, operations[1].supported)
	assert.Equal(t, 64*600*2.0, operations[0].size())
	assert.Equal(t, 512*100*256*6.0, operations[1].size())

	for _, table := range []string{"", "a,b\n"} {
		_, err = parseOperations([]byte(table))
		assert.Error(t, err)
	}
}
