package merge

import (
	"fmt"
	"strings"
	"unicode"
)

// markdownBudget keeps the reasons, the table and the reports within the 1 MiB that GitHub allows a job summary.
const markdownBudget = 330 << 10

func markdown(all []*Bug) string {
	if len(all) == 0 {
		return "### hsasan: no bugs were reported\n"
	}
	bugs, unchecked := split(all)
	var sections []string
	if len(unchecked) > 0 {
		sections = append(sections, "### hsasan: not everything was checked\n\n"+withinBudget(unchecked, "reasons", reasonItem))
	}
	if len(bugs) > 0 {
		header := fmt.Sprintf("### hsasan: %s\n\n| Kind | Where | Hit |\n|---|---|---|\n", totals(bugs))
		sections = append(sections, header+withinBudget(bugs, "rows", tableRow)+withinBudget(bugs, "reports", foldedReport))
	}
	return strings.Join(sections, "\n")
}

func reasonItem(bug *Bug) string {
	return fmt.Sprintf("- %s Hit %s.\n", literal(bug.message()), literal(bug.Occurrences()))
}

func withinBudget(bugs []*Bug, what string, render func(*Bug) string) string {
	var out strings.Builder
	for i, bug := range bugs {
		part := render(bug)
		if out.Len()+len(part) > markdownBudget {
			fmt.Fprintf(&out, "\nThe last %d %s are left out for length.\n", len(bugs)-i, what)
			break
		}
		out.WriteString(part)
	}
	return out.String()
}

func tableRow(bug *Bug) string {
	where := strings.TrimSpace(strings.TrimPrefix(bug.Title(), bug.Kind))
	return fmt.Sprintf("| %s | %s | %s |\n", literal(bug.Kind), literal(where), literal(bug.Occurrences()))
}

func foldedReport(bug *Bug) string {
	fence := "```"
	for strings.Contains(bug.Text, fence) {
		fence += fence
	}
	return fmt.Sprintf("\n<details><summary>%s</summary>\n\n%stext\n%s\n%s\n\n</details>\n",
		literal(bug.Title()), fence, strings.TrimSuffix(bug.Text, "\n"), fence)
}

// literal uses character references, which are plain text in both Markdown and HTML.
func literal(text string) string {
	var out strings.Builder
	runes := []rune(text)
	isWord := func(i int) bool {
		return i >= 0 && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	for i, r := range runes {
		switch {
		case unicode.IsControl(r):
			out.WriteByte(' ')
		case strings.ContainsRune("\\`*[]<>&|~$@#", r), r == '_' && (!isWord(i-1) || !isWord(i+1)):
			fmt.Fprintf(&out, "&#%d;", r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}
