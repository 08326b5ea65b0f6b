package report

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite testdata/reports.txt")

func TestEveryShapeOfReport(t *testing.T) {
	p := printer{pid: 1234}
	samples := append(sampleReports(), withState(), hang())
	for _, r := range samples {
		p.report(r)
	}
	p.leaks(sampleLeaks())
	const golden = "testdata/reports.txt"
	if *update {
		require.NoError(t, os.WriteFile(golden, []byte(p.String()), 0o644))
	}
	want, err := os.ReadFile(golden)
	require.NoError(t, err)
	assert.Equal(t, string(want), p.String())

	countedByCTest := regexp.MustCompile("ERROR: AddressSanitizer: .* on")
	assert.Len(t, countedByCTest.FindAllString(p.String(), -1), len(samples))
}

func TestUserFrameSkipsWhatIsNotTheUsers(t *testing.T) {
	for _, theirs := range []Frame{
		hook("hipMalloc"),
		{},
		{Module: "/opt/rocm/lib/libamdhip64.so.6.3"},
		{Module: "/site-packages/torch/lib/libgomp-a34b3233.so.1"},
		{Module: "/usr/lib/libgomp-plugin-gcn.so.1"},
		{Module: "/usr/lib/libomptarget.rtl.amdgpu.so"},
		{Module: "/lib/libc-2.31.so"},
		at("std::vector<int>::at(int)", "/conda/x86_64/include/c++/13/bits/stl_vector.h", 3),
		at("hipError_t hipMalloc<float>(float**, unsigned long)", "", 0),
		at("void ns::__device_stub__k<int>(int*)", "/project/k.hip", 3),
		at("__ockl_get_local_id", "", 0),
	} {
		mine := at("main", "/project/main.c", 1)
		got, ok := Stack{theirs, mine}.UserFrame()
		assert.True(t, ok)
		assert.Equal(t, mine, got, "%+v", theirs)
	}
	for _, mine := range []Frame{{Module: "/project/libcfd.so"}, {Module: "/project/ld"}, at("hipify", "/project/hip/a.c", 1)} {
		assert.False(t, mine.IsRuntime(), "%+v", mine)
	}
}

func TestSummaryFallsBackInOrder(t *testing.T) {
	r := damagedRedzone()
	line := func() int { frame, _ := r.blamed().UserFrame(); return frame.Line }
	assert.Equal(t, 31, line(), "where it was noticed")
	r.Suspects = r.Suspects[:1]
	assert.Equal(t, 30, line(), "the only suspect's launch")
	r.Stack = Stack{{Function: "__amd_rocclr_copyBuffer", Module: "blit"}}
	assert.Equal(t, 30, line(), "not the runtime's own kernel")
	r.Suspects, r.Noticed = nil, nil
	assert.Equal(t, 20, line(), "the allocation")
}

func TestSourceLineIsQuoted(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(root, "k.hip"), []byte("\ufeffint a;\r\n\t/*é*/y[i] = 1; // \x1b[2J\r\n"), 0o644))
	quote := func(file string, line int) string {
		p := printer{root: SourceRoot(root)}
		p.source(Stack{{File: file, Line: line, Column: 8}})
		return p.String()
	}
	assert.Equal(t, "    2 | \t/*é*/y[i] = 1; // \ufffd[2J\n      | \t     ^\n\n", quote("k.hip", 2))
	assert.Equal(t, "    1 | int a;\n\n", quote(filepath.Join(root, "k.hip"), 1))
	assert.Empty(t, quote("k.hip", 3))
	assert.Empty(t, quote("gone.hip", 1))
	assert.Empty(t, quote("/dev/stdin", 1))
}

func TestPathsAreRelativeOnlyInsideTheRoot(t *testing.T) {
	top := t.TempDir()
	tree, link := filepath.Join(top, "tree"), filepath.Join(top, "link")
	require.NoError(t, os.MkdirAll(filepath.Join(tree, ".git"), 0o755))
	require.NoError(t, os.MkdirAll(filepath.Join(tree, "src"), 0o755))
	require.NoError(t, os.Symlink(tree, link))
	t.Chdir(filepath.Join(link, "src"))

	root := FindSourceRoot()
	assert.Equal(t, "src", root.relative(filepath.Join(link, "src")))
	assert.Equal(t, "src", root.relative(filepath.Join(tree, "src")))
	assert.Equal(t, tree+"2/a.c", root.relative(tree+"2/a.c"))
}
