package unwritten

import (
	"github.com/hsasan/hsasan/internal/detect"
	"github.com/hsasan/hsasan/internal/detect/uninit"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/check/detectors"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// The words that introduce the loads in a report.
const (
	loadTitle = "The value comes from a "
	copyTitle = "Those bytes were copied there after a "
)

func (k *Check) reportUse(d *work.Dispatch, f uninit.Finding) {
	finding := detectors.Capture(k.core, d, f.Finding)
	finding.Previous[0].Title = loadTitle
	if f.Source != nil {
		k.addSource(finding, d, f.Source, copyTitle)
		finding.Hints = []string{"The bytes that were read are a copy of the last region above, which had not been written."}
	}
	k.core.Verdict.Report(finding)
}

func (k *Check) reportDownload(c call.Call, from mem.Span, source *uninit.Source) {
	finding := &diagnose.Finding{
		Kind: report.UseOfUninitializedValue, Detail: "it is copied to the host, with nothing else", Address: from.Start,
		Access: diagnose.AccessTo(from, report.Read), By: diagnose.Actor{Call: c.Stack()},
		Regions: diagnose.Regions(k.core.Heap.SnapshotAt(from.Start), from.Start),
	}
	k.addSource(finding, nil, source, loadTitle)
	k.core.Verdict.Report(finding)
}

// addSource describes the memory that bytes were copied from, and the load, if a kernel copied them.
func (k *Check) addSource(finding *diagnose.Finding, d *work.Dispatch, source *uninit.Source, title string) {
	copying := detect.Finding{Location: &source.Location}
	if copier, ok := source.Launch.(*work.Dispatch); ok {
		d, copying.Related = copier, []detect.Event{*source.Load}
	}
	captured := detectors.Capture(k.core, d, copying)
	for _, load := range captured.Previous {
		load.Title = title
		finding.Previous = append(finding.Previous, load)
	}
	finding.Regions = append(finding.Regions, captured.Regions...)
}
