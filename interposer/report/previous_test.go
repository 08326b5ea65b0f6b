package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// race has saxpy write what scale, launched elsewhere, has read.
func race() *Report {
	r := kernelOverflow()
	r.Kind, r.Lane.Others = DataRace, 0
	r.Previous = []PreviousAccess{{
		Access: Access{Direction: Read, Address: 0x5190, Size: 8}, GPU: r.GPU, Lane: &Lane{WorkItem: [3]uint32{64, 0, 0}},
		Stack:  Stack{at("scale(float*)", "/project/src/scale.hip", 14)},
		Kernel: &Kernel{Name: "scale(float*)", Launch: calledFromMain("hipLaunchKernel", 29)},
	}}
	return r
}

func TestEveryFormatHasBothAccesses(t *testing.T) {
	t.Chdir(t.TempDir())
	open(t, "json=a.json:sarif=a.sarif", nil).Emit(race())
	assert.Regexp(t, `WRITE of size 4 at 0x5190 in workgroup id \(1,0,0\), work-item \(36,0,0\)\n.*\n.*main.hip:9\n\n`+
		`Previous READ of size 8 at 0x5190 in workgroup id \(0,0,0\), work-item \(64,0,0\)\n.*scale.hip:14\n\n`+
		`in kernel saxpy(?s:.*)previous access in kernel scale\(float\*\), launched by thread T0 here:\n.*\n.*main.hip:29\n`, logged(t))

	r := records(t, "a.json")[0]
	require.Len(t, r.Previous, 1)
	previous := r.Previous[0]
	assert.Equal(t, []any{"READ", uint32(64), "src/scale.hip", "scale(float*)"},
		[]any{previous.Access.Direction, previous.Lane.WorkItem[0], previous.Stack[0].File, previous.Kernel.Name})
	assert.Contains(t, r.Message, "with a previous READ of size 8 at scale.hip:14 in scale(float*)")

	related := sarifLog(t, "a.sarif").Runs[0].Results[0].RelatedLocations[1]
	assert.Equal(t, "previous access here", related.Message.Text)
	assert.Equal(t, 14, related.PhysicalLocation.Region.StartLine)
}

func TestLabelsAndOneLaunch(t *testing.T) {
	r := race()
	r.Kind, r.Access, r.Label, r.Regions = BarrierDivergence, nil, "BARRIER", nil
	r.Previous[0].Access, r.Previous[0].Label, r.Previous[0].Kernel = Access{}, "BARRIER", saxpy()
	var text printer
	text.report(r)
	assert.Contains(t, text.String(), "\nBARRIER in workgroup id (1,0,0)")
	assert.Contains(t, text.String(), "\nPrevious BARRIER in workgroup id (0,0,0)")
	assert.NotContains(t, text.String(), "previous access in kernel")
}

func TestARaceIsOneBugInEitherOrder(t *testing.T) {
	first, second, other := race(), race(), race()
	p := &second.Previous[0]
	*second.Access, p.Access = p.Access, *second.Access
	second.Stack, p.Stack, second.Kernel, p.Kernel = p.Stack, second.Stack, p.Kernel, second.Kernel
	other.Previous[0].Stack[0].Line++
	assert.Equal(t, first.identity(projectRoot), second.identity(projectRoot))
	assert.NotEqual(t, first.identity(projectRoot), other.identity(projectRoot))
}

// Users keep these in code scanning, and in files that they merge with new ones.
func TestIdentitiesAreThoseOfTheFirstRelease(t *testing.T) {
	assert.Equal(t, []string{
		"07a04698cf878a5d", "a6229c1532fd6eef", "39762c0ee043453e", "b6c95189dec23cf1", "98f8c3227c7f75c0",
		"7321601366bedfd2", "d5e16fb8c8c4e756", "46df9af16a38d085", "9ef82b36ee46d9a1", "867e20b454a853ae",
	}, mapped(sampleReports(), func(r *Report) string { return r.identity(projectRoot) }))
}

func TestEitherAccessSuppressesARace(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, want := range map[string]bool{
		"data-race:^saxpy$": true, "data-race:^scale$": true, "kernel:scale": true, "file:scale.hip:14": true,
		"data-race:other": false, "data-race(read):scale": false,
	} {
		assert.Equal(t, !want, suppressing(t, line).Emit(race()), line)
	}
}
