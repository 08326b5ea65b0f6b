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

	"github.com/hsasan/hsasan/interposer/report/outfile"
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

// Update adds records to the log in a file. A file that holds anything else is started afresh.
func Update(path string, records []record.Record) error {
	return outfile.Rewrite(path, func(old []byte) ([]byte, error) {
		log := new(Log)
		if json.Unmarshal(old, log) != nil || log.Runs[0].Tool.Driver.Name != toolName {
			log = New()
		}
		log.Add(records)
		return log.Encode()
	})
}

// Encode returns the log as indented JSON.
func (l *Log) Encode() ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(l)
	return text.Bytes(), err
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
			known[r.ID] = len(run.Results)
			run.Results = append(run.Results, newResult(r))
			run.Tool.Driver.addRule(r.Kind)
		}
		run.Results[known[r.ID]].count(r)
	}
}

func (d *driver) addRule(kind string) {
	if !slices.ContainsFunc(d.Rules, func(r rule) bool { return r.ID == kind }) {
		d.Rules = append(d.Rules, rule{ID: kind, ShortDescription: message{"GPU memory bug: " + kind}})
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
		Message:             plain(cmp.Or(r.Message, r.Kind)),
		PartialFingerprints: fingerprints{r.ID},
	}
	anchor := r.Anchor()
	if anchor != nil {
		// Code scanning refuses a whole log for one result with no file, so the module stands in.
		shown := *anchor
		shown.File = cmp.Or(shown.File, shown.Module)
		res.Locations = []location{locate(&shown)}
	}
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
