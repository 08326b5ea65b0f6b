// Package sarif writes records as SARIF 2.1.0, one result a bug.
package sarif

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/interposer/report/record"
)

const (
	toolName  = "hsasan"
	schemaURI = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)

// New returns a log with no results.
func New() *Log {
	empty := run{Tool: tool{driver{Name: toolName, Rules: []rule{}}}, Results: []result{}}
	return &Log{Schema: schemaURI, Version: "2.1.0", Runs: [1]run{empty}}
}

// Encode returns the log as indented JSON.
func (l *Log) Encode() ([]byte, error) { return append(indented(l, ""), '\n'), nil }

func indented(value any, prefix string) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, "  ")
	_ = encoder.Encode(value) // these types always encode
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

// Add makes a result of each new bug, and counts the others.
func (l *Log) Add(records []record.Record) {
	run := &l.Runs[0]
	known := make(map[string]int)
	for i := range run.Results {
		known[run.Results[i].PartialFingerprints.ID] = i
	}
	for i := range records {
		r := &records[i]
		if _, seen := known[r.ID]; !seen {
			if r.Type != record.TypeReport {
				continue
			}
			if r.Unsupported && run.notify(r) {
				continue
			}
			known[r.ID] = len(run.Results)
			run.Results = append(run.Results, newResult(r))
			run.Tool.Driver.addRule(ruleFor(r))
		}
		run.Results[known[r.ID]].count(r)
	}
}

// notify marks the run as failed. It reports true if that is all to say: a result needs a place.
func (r *run) notify(unsupported *record.Record) (enough bool) {
	if len(r.Invocations) == 0 {
		r.Invocations = []invocation{{}}
	}
	added := notification{Level: "error", Message: messageOf(unsupported)}
	if list := &r.Invocations[0].Notifications; !slices.Contains(*list, added) {
		*list = append(*list, added)
	}
	return unsupported.Anchor() == nil
}

func messageOf(r *record.Record) message {
	if r.Unsupported {
		return plain(r.Explanation())
	}
	return plain(cmp.Or(r.Message, r.Kind))
}

func ruleFor(r *record.Record) rule {
	if r.Unsupported {
		return rule{ID: r.Kind, ShortDescription: message{"Not checked: " + r.Kind}}
	}
	return rule{ID: r.Kind, ShortDescription: message{"GPU bug: " + r.Kind}}
}

func (d *driver) addRule(added rule) {
	if !slices.ContainsFunc(d.Rules, func(r rule) bool { return r.ID == added.ID }) {
		d.Rules = append(d.Rules, added)
	}
}

func (res *result) count(r *record.Record) {
	res.OccurrenceCount += r.Count
	if r.Process.Rank != nil {
		res.Properties.Ranks = inserted(res.Properties.Ranks, *r.Process.Rank)
		res.Properties.Hosts = inserted(res.Properties.Hosts, r.Process.Host)
	}
}

func inserted[T cmp.Ordered](sorted []T, value T) []T {
	if i, found := slices.BinarySearch(sorted, value); !found {
		return slices.Insert(sorted, i, value)
	}
	return sorted
}

func newResult(r *record.Record) result {
	res := result{
		RuleID:              r.Kind,
		Level:               "error",
		Message:             messageOf(r),
		PartialFingerprints: fingerprints{r.ID},
	}
	anchor := r.Anchor()
	res.Locations = []location{place(r, anchor)}
	for _, titled := range r.Stacks() {
		res.Stacks = append(res.Stacks, newStack(titled))
		if frame := titled.FirstInProject(); frame != nil && *frame != *anchor {
			related := locate(frame)
			related.ID, related.Message = len(res.RelatedLocations)+1, new(plain(titled.Title))
			res.RelatedLocations = append(res.RelatedLocations, related)
		}
	}
	return res
}

// place always has a file and a line: code scanning refuses a whole log for one result that lacks them.
// The module stands in for the file, or else the program.
func place(r *record.Record, anchor *record.Frame) location {
	var shown record.Frame
	if anchor != nil {
		shown = *anchor
	}
	if shown.File == "" {
		module := strings.TrimSuffix(shown.Module, " (GPU code)")
		if strings.HasPrefix(module, "code object at ") { // which is in no file
			module = ""
		}
		shown.File, shown.Line, shown.Column = cmp.Or(module, r.Process.Program, "unknown"), 0, 0
	}
	shown.Line = max(shown.Line, 1)
	return locate(&shown)
}

// plain escapes the brackets with which SARIF messages make links.
func plain(text string) message {
	return message{strings.NewReplacer(`[`, `\[`, `]`, `\]`).Replace(text)}
}

func newStack(titled record.TitledStack) stack {
	s := stack{Message: plain(titled.Title)}
	for i := range titled.Frames {
		s.Frames = append(s.Frames, stackFrame{Location: locate(&titled.Frames[i]), Module: titled.Frames[i].Module})
	}
	return s
}

func locate(frame *record.Frame) location {
	var loc location
	if frame.Function != "" {
		loc.LogicalLocations = []logicalLocation{{FullyQualifiedName: frame.Function, Kind: "function"}}
	}
	if frame.File == "" {
		return loc
	}
	artifact := artifactLocation{URI: (&url.URL{Path: frame.File}).String(), URIBaseID: "%SRCROOT%"}
	if filepath.IsAbs(frame.File) {
		artifact = artifactLocation{URI: (&url.URL{Scheme: "file", Path: frame.File}).String()}
	}
	loc.PhysicalLocation = &physicalLocation{ArtifactLocation: artifact}
	if frame.Line > 0 {
		loc.PhysicalLocation.Region = &region{StartLine: frame.Line, StartColumn: max(frame.Column, 0)}
	}
	return loc
}
