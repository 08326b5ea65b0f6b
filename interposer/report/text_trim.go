package report

import (
	"slices"
	"strings"
)

// maxNameBytes is the longest function name that text has in full.
const maxNameBytes = 200

// isPrinted says whether text shows a stack's nth frame. It leaves out what started the thread, and
// all but the two ends of a run of frames in the runtimes' libraries. The others keep their numbers.
func (s Stack) isPrinted(n int) bool {
	inRuntime := func(f Frame) bool { return isRuntimeLibrary(f.Module) || f.Function == "_start" }
	inProgram := func(f Frame) bool { return !inRuntime(f) }
	switch {
	case n == 0 || inProgram(s[n]):
		return true
	case !slices.ContainsFunc(s[n:], inProgram):
		return !slices.ContainsFunc(s[:n], inProgram)
	}
	return inProgram(s[n-1]) || inProgram(s[n+1])
}

// shorten empties a long name's brackets, the deepest first, and cuts it if that is not enough.
func shorten(name string) string {
	const deepest = 8
	short := name
	for depth := deepest; depth >= 0 && len(short) > maxNameBytes; depth-- {
		short = elide(name, depth)
	}
	if len(short) > maxNameBytes {
		short = strings.ToValidUTF8(short[:maxNameBytes/2]+"..."+short[len(short)-maxNameBytes/2:], "")
	}
	return short
}

// elide replaces what is inside more than so many pairs of brackets, unless it is short.
func elide(name string, keptDepth int) string {
	const worthEliding = 24 // "(anonymous namespace)" stays
	var short strings.Builder
	depth, copied, opened := 0, 0, 0
	for i, c := range name {
		switch isOperator := strings.HasSuffix(strings.TrimRight(name[:i], "<>-"), "operator"); {
		case c == '(' || c == '<' && !isOperator:
			if depth++; depth == keptDepth+1 {
				opened = i + 1
			}
		case (c == ')' || c == '>' && !isOperator) && depth > 0:
			if depth--; depth == keptDepth && i-opened >= worthEliding {
				short.WriteString(name[copied:opened] + "...")
				copied = i
			}
		}
	}
	return short.String() + name[copied:]
}
