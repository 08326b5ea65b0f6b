package report

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/cmd/hsasan/merge"
	"github.com/hsasan/hsasan/interposer/report/record"
	"github.com/hsasan/hsasan/interposer/report/sarif"
)

// sample makes a finding as its check does, on a line of src/main.hip. What varies between processes follows the rank.
type sample func(line, rank int) *Report

func byWorkItem(change func(r *Report)) sample {
	return func(line, rank int) *Report {
		r := kernelOverflow()
		r.Stack[1].Line, r.Lane.Workgroup[0] = line, uint32(rank)
		r.Address += Address(rank)
		change(r)
		return r
	}
}

func inCall(function string, change func(r *Report)) sample {
	return func(line, rank int) *Report {
		address := Address(0x5008 + rank)
		r := &Report{Address: address, Thread: ThreadID(rank), Stack: calledFromMain(function, line).Stack, Regions: []Region{buffer(address)}}
		change(r)
		return r
	}
}

func asItIs(*Report) {}

func copying(r *Report) { r.Access = &Access{Direction: Read, Address: r.Address, Size: 16} }

func withoutMemory(label, detail string) func(*Report) {
	return func(r *Report) { r.Address, r.Access, r.Regions, r.Label, r.Detail = 0, nil, nil, label, detail }
}

func after(title, label string) func(*Report) {
	return func(r *Report) {
		r.Previous = race().Previous
		r.Previous[0].Title, r.Previous[0].Label = title, label
	}
}

// timeOut finds its waves elsewhere in their loop in each process, so the launch is what tells two apart.
func timeOut(line, rank int) *Report {
	r := hang()
	r.Stack = Stack{at("saxpy(float*)", "/project/src/main.hip", line)}
	r.Stack[0].Column += rank
	r.Waves[0].Stack = r.Stack
	r.Kernel.Launch = calledFromMain("hipLaunchKernel", 100+line)
	return r
}

var samples = map[Kind]sample{
	HeapBufferOverflow:   byWorkItem(asItIs),
	HeapUseAfterFree:     byWorkItem(func(r *Report) { r.Regions = []Region{freedBuffer(0x5008)} }),
	GlobalBufferOverflow: byWorkItem(func(r *Report) { r.Regions = []Region{{Address: 0x5190, Start: 0x5000, Size: 400, Global: "table"}} }),
	LDSBufferOverflow:    byWorkItem(func(r *Report) { r.Regions = withState().Regions[1:2] }),
	ScratchOverflow:      byWorkItem(func(r *Report) { r.Regions = withState().Regions[2:] }),
	WildAccess:           byWorkItem(func(r *Report) { r.Regions = nil }),
	MisalignedAccess:     byWorkItem(func(r *Report) { r.Label = "ATOMIC UPDATE" }),
	IndexOutOfBounds:     byWorkItem(withoutMemory("TRAP", "index out of bounds for 'first', of type int[64]")),
	KernelAbort:          byWorkItem(withoutMemory("TRAP", "an assert failed")),
	KernelTimeout:        timeOut,

	DataRace:                byWorkItem(after("", "")),
	UseOfUninitializedValue: byWorkItem(after("The value comes from a", "")),
	BarrierDivergence:       byWorkItem(func(r *Report) { withoutMemory("BARRIER", "")(r); after("", "BARRIER")(r) }),
	StreamRace: byWorkItem(func(r *Report) {
		after("", "")(r)
		r.Lane, r.Stream, r.Previous[0].Lane, r.Previous[0].Stream = nil, fmt.Sprintf("stream 2 (%s)", r.Address.hex()), nil, "the null stream"
	}),

	DoubleFree:           inCall("hipFree", func(r *Report) { r.Regions = []Region{freedBuffer(0x5000)} }),
	BadFree:              inCall("hipFree", asItIs),
	AllocDeallocMismatch: inCall("hipFree", func(r *Report) { r.Detail = "hipHostMalloc vs hipFree" }),
	FreeWhileInUse:       inCall("hipMemUnmap", func(r *Report) { r.Suspects = []Kernel{*saxpy()} }),
	FreeWhilePinned:      inCall("free", func(r *Report) { r.Regions[0].Pinned = true }),
	BadRegistration:      inCall("__hipRegisterFunction", withoutMemory("", "null handle")),
	APIError:             inCall("hipLaunchKernel", withoutMemory("", "hipLaunchKernel returned hipErrorInvalidValue")),
	paramOverlap:         inCall("hipMemcpy", func(r *Report) { r.Overlap = []Range{{0x5000, 0x5010}, {r.Address, r.Address + 16}} }),
	StackBufferOverflow:  inCall("hipMemcpy", copying),
	StackUseAfterReturn:  inCall("hipMemcpy", copying),
	StackUseAfterScope:   inCall("hipMemcpy", copying),
	UseAfterPoison:       inCall("hipMemcpy", copying),
	MemoryLeak:           inCall("hipMalloc", asItIs),

	NoCodeForGPU:           inCall("hipLaunchKernel", withoutMemory("", "app has no code for the mock's gfx90a")),
	UnsupportedInstruction: byWorkItem(withoutMemory("", "the mock GPU does not support the instruction image_load")),
	Unsupported:            inCall("hipMallocArray", withoutMemory("", "the mock GPU has no images")),
}

// kindCase takes one kind's samples through the sink.
type kindCase struct {
	*testing.T
	kind   Kind
	sample sample
}

func (c kindCase) isBug() bool {
	return !slices.Contains([]Kind{NoCodeForGPU, UnsupportedInstruction, Unsupported}, c.kind)
}

// emit reports whether the finding was not suppressed.
func (c kindCase) emit(sink *Sink, line, rank int) bool {
	r := c.sample(line, rank)
	switch r.Kind = c.kind; {
	case c.kind == MemoryLeak:
		return sink.Leaks([]Leak{{Bytes: uint64(r.Address), Count: 1, Allocated: r.Stack}})
	case c.isBug():
		return sink.Emit(r)
	}
	return sink.Unsupported(r)
}

func TestEveryKindInEveryFormat(t *testing.T) {
	require.ElementsMatch(t, kindNames(), mapped(slices.Collect(maps.Keys(samples)), func(k Kind) string { return string(k) }), "each kind needs a sample")
	for kind, sample := range samples {
		t.Run(string(kind), func(t *testing.T) {
			t.Chdir(t.TempDir())
			c := kindCase{t, kind, sample}
			if kind == paramOverlap {
				c.kind = ParamOverlap("hipMemcpy")
			}
			// Two ranks hit one bug, and a third hits another.
			for rank, line := range []int{50, 50, 60} {
				sink := open(t, "json=a.json:sarif=a.sarif", map[string]string{"PMI_RANK": fmt.Sprint(rank)})
				require.True(t, c.emit(sink, line, rank))
				sink.Close()
			}
			all, err := merge.ReadFiles([]string{"a.json"}, func(warning string) { t.Error(warning) })
			require.NoError(t, err)
			require.Len(t, all, 3)

			c.checkText(logged(t))
			c.checkRecord(all[0])
			c.checkSARIF(read(t, "a.sarif"))
			c.checkMerged(all)
			c.checkSuppressions(kind, all[0].Suppression)
		})
	}
}

func (c kindCase) checkText(text string) {
	assert.Contains(c, text, "/project/src/main.hip:50\n")
	switch {
	case !c.isBug():
		assert.NotContains(c, text, "ERROR")
	case c.kind == MemoryLeak:
		assert.Contains(c, text, "==ERROR: LeakSanitizer: detected memory leaks\n")
	default:
		assert.Regexp(c, "==ERROR: AddressSanitizer: .*"+string(c.kind)+".* on ", text, "CTest counts only such lines")
		assert.Contains(c, text, "\nSUMMARY: AddressSanitizer: "+string(c.kind)+" /project/src/main.hip:50 in ")
	}
}

func (c kindCase) checkRecord(r record.Record) {
	assert.Equal(c, string(c.kind), r.Kind)
	assert.Equal(c, !c.isBug(), r.Unsupported)
	assert.Contains(c, r.Summary, string(c.kind)+" src/main.hip:50 in ")
	assert.Contains(c, r.Text, " src/main.hip:50\n")
	assert.NotEmpty(c, strings.TrimPrefix(r.Message, r.Kind), "the message says no more than the kind")
	assert.NotContains(c, r.Message, "0x")
}

func (c kindCase) checkSARIF(text string) {
	var log sarif.Log
	require.NoError(c, json.Unmarshal([]byte(text), &log))
	run := log.Runs[0]
	require.Len(c, run.Results, 2)
	result := run.Results[0]
	place := result.Locations[0].PhysicalLocation
	assert.Equal(c, []any{string(c.kind), string(c.kind), "src/main.hip", 50, 2, []int{0, 1}},
		[]any{run.Tool.Driver.Rules[0].ID, result.RuleID, place.ArtifactLocation.URI, place.Region.StartLine, result.OccurrenceCount, result.Properties.Ranks})
	assert.Equal(c, c.isBug(), run.Invocations == nil)
}

func (c kindCase) checkMerged(all []record.Record) {
	rendered := map[string]string{}
	for _, format := range merge.Formats() {
		text, err := format.Render(all)
		require.NoError(c, err)
		rendered[format.Name] = string(text)
		assert.Contains(c, string(text), string(c.kind), format.Name)
		if format.Name != "sarif" {
			assert.Contains(c, string(text), "2 times, by ranks 0, 1", format.Name)
			assert.Contains(c, string(text), "1 time, by rank 2", format.Name)
		}
	}
	c.checkSARIF(rendered["sarif"])
	assert.Regexp(c, "^::error file=src/main.hip,line=50,.*"+regexp.QuoteMeta(string(c.kind))+"::", rendered["github"])

	type outcome struct {
		Type string `xml:"type,attr"`
		Text string `xml:",chardata"`
	}
	var junit struct {
		Failures []outcome `xml:"testsuite>testcase>failure"`
		Errors   []outcome `xml:"testsuite>testcase>error"`
	}
	require.NoError(c, xml.Unmarshal([]byte(rendered["junit"]), &junit))
	outcomes := junit.Errors
	if c.isBug() {
		outcomes = junit.Failures
	}
	require.Len(c, outcomes, 2)
	assert.Equal(c, string(c.kind), outcomes[0].Type)
	assert.Contains(c, outcomes[0].Text, all[0].Text)
	assert.Contains(c, outcomes[0].Text, "Command: "+os.Args[0])
}

// checkSuppressions takes the kind as the manual spells it, and the line that the record suggests.
func (c kindCase) checkSuppressions(listed Kind, suggested string) {
	byName := c.isBug() || c.kind == NoCodeForGPU
	others := slices.DeleteFunc(slices.Clone(kindNames()), func(name string) bool { return name == string(listed) })
	assert.Equal(c, byName, suggested != "")
	for lines, want := range map[string]bool{
		suggested:                           byName,
		string(listed) + ":main.hip:50":     byName,
		"kind:" + string(c.kind):            byName,
		"file:main.hip:50":                  c.isBug(),
		string(listed) + ":main.hip:60":     false,
		strings.Join(others, ":*\n") + ":*": false,
	} {
		assert.Equal(c, !want, c.emit(suppressing(c.T, lines), 50, 0), lines)
	}
}

func TestAGPUsReportsAreToldApartByTheirSuspects(t *testing.T) {
	identity := func(names ...string) string {
		r := &Report{Kind: KernelTimeout, GPU: "0 (gfx90a)", Suspects: mapped(names, func(name string) Kernel { return Kernel{Name: name} })}
		return r.identity(projectRoot)
	}
	assert.Equal(t, identity("send", "receive"), identity("receive", "send", "send"))
	assert.NotEqual(t, identity("send", "receive"), identity("scan", "sort"))
}
