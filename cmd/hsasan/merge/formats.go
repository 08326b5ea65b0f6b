package merge

import (
	"fmt"
	"strings"

	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report/record"
	"github.com/hsasan/hsasan/interposer/report/sarif"
)

// Format is one way to write merged records.
type Format struct {
	Name   string
	Help   string
	Render func([]record.Record) ([]byte, error)
}

// Formats lists the formats, the default first.
func Formats() []Format {
	return []Format{
		{"text", "Each bug's report, then a summary. The default.", ofBugs(text)},
		{"sarif", "SARIF 2.1.0, for code scanning and editors.", toSARIF},
		{"junit", "JUnit XML, with a failed test case for each bug.", toJUnit},
		{"github", "Workflow commands that annotate lines in GitHub Actions.", ofBugs(annotations)},
		{"markdown", "A table and the reports, for a job summary.", ofBugs(markdown)},
	}
}

// FindFormat looks a format up by name.
func FindFormat(name string) (Format, error) {
	var names []string
	for _, format := range Formats() {
		if strings.EqualFold(format.Name, name) {
			return format, nil
		}
		names = append(names, format.Name)
	}
	return Format{}, fmt.Errorf("unknown format %q: want one of %s; the nearest is %s",
		name, strings.Join(names, ", "), options.Nearest(name, names))
}

func ofBugs(render func([]*Bug) string) func([]record.Record) ([]byte, error) {
	return func(records []record.Record) ([]byte, error) { return []byte(render(Bugs(records))), nil }
}

func toSARIF(records []record.Record) ([]byte, error) {
	log := sarif.New()
	log.Add(records)
	return log.Encode()
}

func text(bugs []*Bug) string {
	var out strings.Builder
	for _, bug := range bugs {
		out.WriteString(bug.details() + "\n")
	}
	return out.String() + Summary(bugs)
}

func (b *Bug) details() string {
	return fmt.Sprintf("%sHit %s.\n%s", b.Text, b.Occurrences(), b.commands())
}

// Summary lists bugs, with who hit each.
func Summary(all []*Bug) string {
	if len(all) == 0 {
		return "No bugs were reported.\n"
	}
	var out strings.Builder
	list := func(heading string, bugs []*Bug, title func(*Bug) string) {
		for i, bug := range bugs {
			if i == 0 {
				fmt.Fprintf(&out, "%s:\n", heading)
			}
			fmt.Fprintf(&out, "    %s\n        %s\n", title(bug), bug.Occurrences())
		}
	}
	bugs, unchecked := split(all)
	list(totals(bugs), bugs, (*Bug).Title)
	list("Not everything was checked", unchecked, (*Bug).message)
	return out.String()
}

func totals(bugs []*Bug) string {
	total := 0
	for _, bug := range bugs {
		total += bug.Total
	}
	return fmt.Sprintf("%s, %s in all", plural(len(bugs), "distinct bug"), plural(total, "error"))
}
