package core

import (
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/inspect"
	"github.com/hsasan/hsasan/interposer/report"
)

func (s symbols) Inspect(f *diagnose.Finding, r *report.Report) {
	inspect.Report(f, r, s.core.Heap, s.core.Verdict.Sink.SourceLine)
}
