package doctor

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

// Level is how much a finding matters.
type Level string

// The levels. An Error stops a run from starting; a Warning spoils part of it.
const (
	OK      Level = "ok"
	Note    Level = "note"
	Warning Level = "warning"
	Error   Level = "error"
)

// Finding is one thing that the doctor saw.
type Finding struct {
	Section string
	Level   Level
	Text    string
	Details []string
	Advice  string // what to do; every warning and error has some
}

// Diagnosis is the findings, in the order that they are printed.
type Diagnosis struct {
	Findings []*Finding

	currentSection string
}

func (d *Diagnosis) section(title string) { d.currentSection = title }

func (d *Diagnosis) add(level Level, format string, arguments ...any) *Finding {
	finding := &Finding{Section: d.currentSection, Level: level, Text: fmt.Sprintf(format, arguments...)}
	d.Findings = append(d.Findings, finding)
	return finding
}

func (f *Finding) details(lines ...string) *Finding {
	f.Details = append(f.Details, lines...)
	return f
}

func (f *Finding) advise(format string, arguments ...any) {
	f.Advice = fmt.Sprintf(format, arguments...)
}

// Count is the number of findings of a level.
func (d *Diagnosis) Count(level Level) int {
	count := 0
	for _, finding := range d.Findings {
		if finding.Level == level {
			count++
		}
	}
	return count
}

// Write prints the findings and a verdict.
func (d *Diagnosis) Write(output io.Writer) error {
	var text strings.Builder
	row := func(label, content string) { fmt.Fprintf(&text, "  %-9s%s\n", label, printable(content)) }
	section := ""
	for _, finding := range d.Findings {
		if finding.Section != section {
			section = finding.Section
			fmt.Fprintf(&text, "\n%s\n", printable(section))
		}
		row(string(finding.Level), finding.Text)
		for _, detail := range finding.Details {
			row("", "  "+detail)
		}
		if finding.Advice != "" {
			row("", "To fix: "+finding.Advice)
		}
	}
	_, err := fmt.Fprintf(output, "%s\n%s\n", strings.TrimPrefix(text.String(), "\n"), d.verdict())
	return err
}

func (d *Diagnosis) verdict() string {
	errors, warnings := d.Count(Error), d.Count(Warning)
	switch {
	case errors > 0:
		return "Not ready: " + counted(errors, "error") + "."
	case warnings > 0:
		return "Ready, with " + counted(warnings, "warning") + "."
	}
	return "Ready."
}

// printable keeps names read from a file from moving the terminal's cursor.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}

// few joins the first several items of a list that can be long.
func few(items []string) string {
	const most = 6
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

func distinct(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
