package main

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// testHeader describes struct { char flag; int n; char file[128], function[64], name[64]; }.
func testHeader() []byte {
	signature := make([]byte, 264)
	for k, field := range [][2]int{{0, 1}, {4, 4}, {8, 128}, {136, 64}, {200, 64}} {
		for i := range field[1] {
			signature[field[0]+i] = byte(89*k) ^ byte(i)
		}
	}
	return slices.Concat([]byte("rocBLAS\x00"), signature, []byte("ROCblas\x00"))
}

func testCase(function string, n int) []byte {
	record := make([]byte, 264)
	copy(record[136:], function)
	copy(record[200:], fmt.Sprint("case", n))
	return record
}

func anyRoutine(string) bool { return true }

func TestCaseHeader(t *testing.T) {
	file, err := parseCaseHeader(append(testHeader(), testCase("gemm", 0)...))
	require.NoError(t, err)
	assert.Equal(t, caseFile{testHeader(), 264, []int{136, 200}}, file)
}

func TestExcerpt(t *testing.T) {
	whole := slices.Concat(testHeader(), testCase("dot", 0), testCase("unwanted", 0))
	for n := range 100 {
		whole = append(whole, testCase("gemm", n)...)
	}
	excerpt := func(s seed) []byte {
		data, err := excerptCases(bytes.NewReader(whole), byFunction, 5, s, func(routine string) bool { return routine != "unwanted" })
		require.NoError(t, err)
		return data
	}

	rest, ok := bytes.CutPrefix(excerpt(1), slices.Concat(testHeader(), testCase("dot", 0)))
	require.True(t, ok)
	require.Len(t, rest, 5*264)
	for record := range slices.Chunk(rest, 264) {
		assert.True(t, bytes.Contains(whole[len(whole)-100*264:], record))
	}
	assert.True(t, bytes.HasSuffix(excerpt(1), rest), "the same seed again")
	assert.NotEqual(t, excerpt(1), excerpt(2))
}

func TestExcerptRefusesOtherFiles(t *testing.T) {
	for _, data := range [][]byte{nil, []byte("Tests:\n- name: gemm\n"), append(testHeader(), 1, 2, 3)} {
		_, err := excerptCases(bytes.NewReader(data), byFunction, 5, 1, anyRoutine)
		assert.Error(t, err)
	}
}

func FuzzExcerpt(f *testing.F) {
	f.Add(append(testHeader(), testCase("gemm", 1)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if excerpt, err := excerptCases(bytes.NewReader(data), byName, len(data), 1, anyRoutine); err == nil {
			assert.Equal(t, data, excerpt, "with room for every case")
		}
	})
}
