package sarif

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/interposer/report/record"
)

func TestEveryResultHasAFileAndALine(t *testing.T) {
	caller := &record.Trace{Stack: []record.Frame{{File: "<generated>", Line: 2}, {File: "run.py", Line: 7}}}
	for _, c := range []struct {
		record.Record
		file string
		line int
	}{
		{record.Record{}, "unknown", 1},
		{record.Record{Process: record.Process{Program: "app"}}, "app", 1},
		{record.Record{Process: record.Process{Program: "app"}, Location: &record.Frame{Module: "code object at 0x1000"}}, "app", 1},
		{record.Record{Location: &record.Frame{Module: "build/app (GPU code)"}}, "build/app", 1},
		{record.Record{Location: &record.Frame{File: "a.hip"}}, "a.hip", 1},
		{record.Record{Location: &record.Frame{File: "CompileSource", Line: 5, Source: "a[i] = 0;"}, Kernel: &record.Kernel{Launch: caller}}, "run.py", 7},
	} {
		result := newResult(&c.Record)
		require.Len(t, result.Locations, 1)
		place := result.Locations[0].PhysicalLocation
		assert.Equal(t, c.file, place.ArtifactLocation.URI)
		assert.Equal(t, c.line, place.Region.StartLine)
	}
}
