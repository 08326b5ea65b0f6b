package suppress

import "strings"

// pattern matches a whole name: * is any text, and ? any one character.
type pattern []rune

// compile follows ASan, whose patterns match anywhere in a name unless ^ or $ anchors them.
func compile(text string) pattern {
	text, atStart := strings.CutPrefix(text, "^")
	text, atEnd := strings.CutSuffix(text, "$")
	if !atStart {
		text = "*" + text
	}
	if !atEnd && !endsInLineNumber(text) {
		text += "*"
	}
	return pattern(text)
}

// endsInLineNumber keeps "main.c:12" from matching line 120.
func endsInLineNumber(text string) bool {
	rest := strings.TrimRight(text, "0123456789")
	return rest != text && strings.HasSuffix(rest, ":")
}

func (p pattern) matches(text string) bool {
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
