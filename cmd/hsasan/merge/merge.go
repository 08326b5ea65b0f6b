// Package merge reads the JSON Lines of many processes, and writes them as one report.
package merge

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/hsasan/hsasan/interposer/report/record"
)

// maxListed is how many processes or hosts are named for one bug.
const maxListed = 8

// Bug is one finding, or one reason why a program was not checked, and everyone who hit it.
type Bug struct {
	record.Record // the first report of it
	Total         int
	Processes     []record.Process
}

// Bugs groups records by bug, in the order of their first reports.
func Bugs(records []record.Record) []*Bug {
	var bugs []*Bug
	byID := make(map[string]*Bug)
	for _, r := range records {
		if r.Type == record.TypeReport && byID[r.ID] == nil {
			byID[r.ID] = &Bug{Record: r}
			bugs = append(bugs, byID[r.ID])
		}
		if bug := byID[r.ID]; bug != nil {
			bug.Total += r.Count
			bug.Processes = append(bug.Processes, r.Process)
		}
	}
	return bugs
}

// split sets what was not checked apart from the bugs.
func split(all []*Bug) (bugs, unchecked []*Bug) {
	for _, bug := range all {
		if bug.Unsupported {
			unchecked = append(unchecked, bug)
		} else {
			bugs = append(bugs, bug)
		}
	}
	return bugs, unchecked
}

// message says what happened in a sentence or two.
func (b *Bug) message() string {
	if b.Unsupported {
		return b.Explanation()
	}
	return cmp.Or(b.Message, b.Kind)
}

// Title is the text of the bug's SUMMARY line.
func (b *Bug) Title() string { return cmp.Or(b.Summary, b.Kind) }

// Occurrences says how often the bug was hit and by whom, as in "12 times, by ranks 1, 3 on node7".
func (b *Bug) Occurrences() string {
	var ranks []int
	var hosts, others, parts []string
	for _, p := range b.Processes {
		if p.Rank != nil {
			ranks, hosts = append(ranks, *p.Rank), append(hosts, p.Host)
		} else {
			others = append(others, strings.TrimSpace(fmt.Sprintf("%s (pid %d)", p.Program, p.PID)))
		}
	}
	if len(ranks) > 0 {
		parts = append(parts, strings.TrimSuffix(rankList(distinct(ranks))+" on "+shortList(distinct(hosts)), " on "))
	}
	if len(others) > 0 {
		parts = append(parts, shortList(distinct(others)))
	}
	return plural(b.Total, "time") + ", by " + strings.Join(parts, " and ")
}

// commands has a line for each command that hit the bug, which is what names a test.
func (b *Bug) commands() string {
	var commands []string
	for _, p := range b.Processes {
		if p.Command != "" {
			commands = append(commands, p.Command)
		}
	}
	var lines strings.Builder
	for i, command := range distinct(commands) {
		if i == maxListed {
			fmt.Fprintf(&lines, "And %s.\n", plural(len(distinct(commands))-i, "more command"))
			break
		}
		fmt.Fprintf(&lines, "Command: %s\n", strings.Join(strings.FieldsFunc(command, unicode.IsControl), " "))
	}
	return lines.String()
}

func distinct[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// rankList names every rank, with long runs as "8-511".
func rankList(ranks []int) string {
	const shortestRun = 5
	var parts []string
	for i := 0; i < len(ranks); i++ {
		last := i
		for last+1 < len(ranks) && ranks[last+1] == ranks[last]+1 {
			last++
		}
		part := strconv.Itoa(ranks[i])
		if last-i+1 >= shortestRun {
			part, i = fmt.Sprintf("%d-%d", ranks[i], ranks[last]), last
		}
		parts = append(parts, part)
	}
	if len(ranks) == 1 {
		return "rank " + parts[0]
	}
	return "ranks " + strings.Join(parts, ", ")
}

func shortList(names []string) string {
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
