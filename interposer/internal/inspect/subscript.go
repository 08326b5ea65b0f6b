package inspect

import (
	"regexp"
	"strings"
)

// Only the source says which array an instruction meant. An access or a bounds check has the position
// of the array that is read, or of the assignment or the member that follows the subscript.

var (
	startsSubscript = regexp.MustCompile(`^[-+&*(\s]*(?:\w+(?:\.|->|::))*(\w+)\s*\[`)
	endsSubscript   = regexp.MustCompile(`\][\w.>\-\s]*$`)
	startsCall      = regexp.MustCompile(`^\w+\s*\(`)
	endsName        = regexp.MustCompile(`(\w+)\s*$`)
)

// SubscriptAt reports whether a column, which counts from 1, is that of a subscript, and returns the array's name if it has one.
func SubscriptAt(line string, column int) (array string, ok bool) {
	if column < 1 || column > len(line) {
		return "", false
	}
	before, after := line[:column-1], line[column-1:]
	if match := startsSubscript.FindStringSubmatch(after); match != nil {
		return match[1], true
	}
	at := endsSubscript.FindStringIndex(before)
	if at == nil || startsCall.MatchString(after) {
		return "", false
	}
	return strings.TrimSpace(endsName.FindString(withoutSubscripts(before[:at[0]+1]))), true
}

// withoutSubscripts takes those off the end of an expression.
func withoutSubscripts(text string) string {
	for depth := 0; text != "" && (depth > 0 || strings.HasSuffix(text, "]")); text = text[:len(text)-1] {
		switch text[len(text)-1] {
		case ']':
			depth++
		case '[':
			depth--
		}
	}
	return text
}
