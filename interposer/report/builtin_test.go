package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/interposer/report/suppress"
)

func withBuiltin(t *testing.T, text string) {
	t.Helper()
	original := builtinText
	builtinText = text
	t.Cleanup(func() { builtinText = original })
}

// libraryRead is a kernel's read just past a workspace of its library's.
func libraryRead(change func(*Report)) *Report {
	r := kernelOverflow()
	r.Access.Direction = Read
	r.Regions[0].Allocated.Stack = Stack{hook("hipMalloc"), {Module: "/usr/lib/libblas.so.5"}, at("main", "/project/src/main.hip", 3)}
	change(r)
	return r
}

func TestWhatBuiltinSuppressionsCover(t *testing.T) {
	t.Chdir(t.TempDir())
	const narrow = "heap-buffer-overflow(read, owner=^libblas.so):^saxpy$"
	same := func(*Report) {}
	callers := func(r *Report) { r.Regions[0] = buffer(0x5190) }
	inLDS := func(r *Report) { r.Kind, r.Regions = LDSBufferOverflow, nil }
	for name, c := range map[string]struct {
		line       string
		change     func(*Report)
		suppressed bool
	}{
		"the library's buffer":  {narrow, same, true},
		"its LDS":               {"lds-buffer-overflow(read):^saxpy$", inLDS, true},
		"its variable":          {"heap-buffer-overflow(owner=^table$):saxpy", func(r *Report) { r.Regions[0].Global = "table" }, true},
		"a race in its LDS":     {"data-race:saxpy", func(r *Report) { r.Kind, r.Regions = DataRace, []Region{{Size: 64}} }, true},
		"its barriers":          {"barrier-divergence:saxpy", func(r *Report) { r.Kind, r.Regions = BarrierDivergence, nil }, true},
		"a race in a buffer":    {"data-race:saxpy", func(r *Report) { r.Kind = DataRace }, false},
		"a write":               {narrow, func(r *Report) { r.Access.Direction = Write }, false},
		"a caller's buffer":     {narrow, callers, false},
		"both buffers":          {narrow, func(r *Report) { r.Regions = append(r.Regions, buffer(0x5190)) }, false},
		"an unknown allocator":  {"heap-buffer-overflow(owner=*):saxpy", func(r *Report) { r.Regions[0].Allocated.Stack = nil }, false},
		"a line with no owner":  {"heap-buffer-overflow:saxpy", callers, false},
		"a line for every kind": {"kernel:saxpy", inLDS, false},
		"a line for a function": {"lds-buffer-overflow:main", inLDS, false},
		"a mere suspect":        {narrow, func(r *Report) { r.Suspects, r.Kernel = []Kernel{*r.Kernel}, nil }, false},
		"another kernel's access too": {narrow, func(r *Report) {
			r.Previous = []PreviousAccess{{Access: *r.Access, Kernel: &Kernel{Name: "mine"}}}
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			withBuiltin(t, c.line)
			assert.Equal(t, !c.suppressed, open(t, "", nil).Emit(libraryRead(c.change)))
			assert.True(t, open(t, "default_suppressions=0", nil).Emit(libraryRead(c.change)))
		})
	}
}

func TestBuiltinSuppressionsAreNarrowAndExplained(t *testing.T) {
	rules, err := builtinRules()
	require.NoError(t, err)
	for _, rule := range rules {
		kind := rule.Text[:strings.IndexAny(rule.Text+":", "(:")]
		assert.Contains(t, kindNames(), kind, "%s: want one kind", rule.Text)
		if strings.Contains(rule.Text, "owner=") && kind != string(DataRace) || strings.HasPrefix(kind, "heap-") || strings.HasPrefix(kind, "global-") {
			assert.Regexp(t, `owner=\^?\w{4}|past=|later_batch, via=`, rule.Text, "want an owner")
		}
		anyKernel := suppress.Subject{Kind: kind, ReadsOnly: true, AtEnd: 1, Kernels: []string{"kernel", "void my::gemm<float>(float*)"}}
		assert.Nil(t, suppress.List{rule}.Match(anyKernel), "%s: want named kernels", rule.Text)
		before, _, _ := strings.Cut(builtinText, "\n"+rule.Text)
		assert.Contains(t, before[strings.LastIndex(before, "\n\n")+1:], "\n# ", "%s: want the evidence in a comment", rule.Text)
	}
}

func TestOnlyALibrarysLaterBatchesAreCovered(t *testing.T) {
	t.Chdir(t.TempDir())
	withBuiltin(t, "heap-buffer-overflow(read, later_batch, via=^libsolver.so):^saxpy$")
	for _, c := range []struct {
		launcher   string
		z          uint32
		direction  Direction
		suppressed bool
	}{{"libsolver.so.0", 1, Read, true}, {"libsolver.so.0", 0, Read, false}, {"libblas.so.5", 1, Read, false}, {"libsolver.so.0", 1, Write, false}} {
		r := kernelOverflow()
		r.Access.Direction, r.Lane.Workgroup[2] = c.direction, c.z
		r.Kernel.Launch.Stack = append(Stack{{Module: "/usr/lib/" + c.launcher}}, r.Kernel.Launch.Stack...)
		assert.Equal(t, !c.suppressed, open(t, "", nil).Emit(r), "%+v", c)
	}
}

func TestOnlyTheElementAtACallersEndIsCovered(t *testing.T) {
	t.Chdir(t.TempDir())
	withBuiltin(t, "heap-buffer-overflow(read, past=8):^saxpy$")
	const end = 0x5190
	for access, suppressed := range map[Access]bool{
		{Read, end, 8}: true, {Read, end, 4}: true,
		{Read, end, 16}: false, {Read, end + 4, 4}: false, {Read, end - 4, 8}: false, {Read, end, 0}: false, {Write, end, 4}: false,
	} {
		r := kernelOverflow()
		r.Access = &access
		assert.Equal(t, !suppressed, open(t, "", nil).Emit(r), "%+v", access)
	}
}

func TestRepeatsNeedNoReport(t *testing.T) {
	t.Chdir(t.TempDir())
	withBuiltin(t, "heap-buffer-overflow(owner=libblas):saxpy")
	sink := open(t, "halt_on_error=0:verbosity=1", nil)
	_, known := sink.Repeat("harmless")
	assert.False(t, known)
	assert.False(t, sink.EmitAs("harmless", libraryRead(func(*Report) {})))
	assert.True(t, sink.EmitAs("bug", doubleFree()))
	for key, want := range map[string]bool{"harmless": false, "bug": true} {
		reported, known := sink.Repeat(key)
		assert.True(t, known)
		assert.Equal(t, want, reported)
	}
	sink.Close()
	assert.Contains(t, logged(t), "2 times: heap-buffer-overflow(owner=libblas):saxpy (built in)\n")
	assert.Contains(t, logged(t), "2 times: double-free")
}
