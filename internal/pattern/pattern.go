// Package pattern matches names as suppressions do.
package pattern

import "strings"

// Pattern matches a whole name: * is any text, and ? any one character.
type Pattern []rune

// Compile follows ASan, whose patterns match anywhere in a name unless ^ or $ anchors them.
func Compile(text string) Pattern {
	text, atStart := strings.CutPrefix(text, "^")
	text, atEnd := strings.CutSuffix(text, "$")
	if !atStart {
		text = "*" + text
	}
	if !atEnd && !endsInLineNumber(text) {
		text += "*"
	}
	return Pattern(text)
}

// endsInLineNumber keeps "main.c:12" from matching line 120.
func endsInLineNumber(text string) bool {
	rest := strings.TrimRight(text, "0123456789")
	return rest != text && strings.HasSuffix(rest, ":")
}

// Matches reports whether the pattern matches the whole text.
func (p Pattern) Matches(text string) bool {
	name := []rune(text)
	at, star, resume := 0, -1, 0
	for i := 0; i < len(name); {
		switch {
		case at < len(p) && p[at] == '*':
			star, resume = at, i
			at++
		case at < len(p) && (p[at] == name[i] || p[at] == '?'):
			at++
			i++
		case star >= 0:
			// Only the last star need take more, so matching is never exponential.
			resume++
			at, i = star+1, resume
		default:
			return false
		}
	}
	for at < len(p) && p[at] == '*' {
		at++
	}
	return at == len(p)
}

// Spellings lists the ways in which a function may be named.
func Spellings(function string) []string { return []string{function, WithoutParameters(function)} }

// WithoutParameters turns "ns::f(int) const" into "ns::f".
func WithoutParameters(function string) string {
	end := strings.LastIndexByte(function, ')')
	if end < 0 || strings.Contains(function[end:], "::") {
		return function
	}
	for i, depth := end, 0; i > 0; i-- {
		switch function[i] {
		case ')':
			depth++
		case '(':
			if depth--; depth == 0 {
				return function[:i]
			}
		}
	}
	return function
}
