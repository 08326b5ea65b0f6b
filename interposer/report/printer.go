package report

import (
	"fmt"
	"strings"
	"unicode"
)

// style is an SGR parameter. These are ASan's colours.
type style string

const (
	errorStyle    style = "1;31"
	accessStyle   style = "1;34"
	locationStyle style = "1;32"
	historyStyle  style = "1;35"
	boldStyle     style = "1"
)

// printer builds text. The zero value writes it plain, with paths as they are.
type printer struct {
	strings.Builder
	pid              int
	color            bool
	printSuppression bool
	root             SourceRoot // where relative source files are looked for
	relative         bool       // print paths relative to root
}

// FormatStack returns a stack as reports print it, one line a frame.
func FormatStack(stack Stack) string {
	var p printer
	p.stack(stack)
	return p.String()
}

func (a Address) hex() string { return fmt.Sprintf("%#x", uint64(a)) }

func (p *printer) line(format string, args ...any) { p.styled("", format, args...) }

func (p *printer) blank() { p.WriteByte('\n') }

func (p *printer) styled(s style, format string, args ...any) {
	text := printable(fmt.Sprintf(format, args...))
	if p.color && s != "" {
		text = "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
	p.WriteString(text)
	p.blank()
}

// printable keeps a name or a line of source from breaking a line or driving the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func (p *printer) stack(stack Stack) {
	if len(stack) == 0 {
		p.line("    <empty stack>")
	}
	for i, frame := range stack {
		if !stack.isPrinted(i) {
			continue
		}
		function := ""
		if frame.Function != "" {
			function = "in " + shorten(frame.Function)
		}
		p.line("    #%d %s %s %s", i, frame.PC.hex(), function, p.position(frame))
	}
}

// position gives file:line, or else the module and offset that addr2line takes.
func (p *printer) position(f Frame) string {
	switch {
	case f.File != "" && f.Line > 0:
		return fmt.Sprintf("%s:%d", p.path(f.File), f.Line)
	case f.File != "":
		return p.path(f.File)
	case f.Module != "":
		return fmt.Sprintf("(%s+%#x)", p.path(f.Module), f.Offset)
	}
	return "(<unknown module>)"
}

func (p *printer) path(path string) string {
	if p.relative {
		return p.root.relative(path)
	}
	return path
}

// summary gives "KIND file:line in function".
func (p *printer) summary(kind Kind, stack Stack) string {
	text := string(kind)
	if frame, ok := stack.UserFrame(); ok {
		text += " " + p.position(frame)
		if frame.Function != "" {
			text += " in " + shorten(frame.Function)
		}
	}
	return printable(text)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
