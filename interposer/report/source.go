package report

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// Limits on quoting source, for generated files.
const (
	maxSourceBytes = 64 << 20
	maxSourceWidth = 200
)

// SourceRoot is the directory that machine-readable paths are relative to.
type SourceRoot string

// FindSourceRoot returns the git checkout around the working directory, or else that directory.
func FindSourceRoot() SourceRoot {
	working, err := os.Getwd()
	if err != nil {
		return ""
	}
	for dir := working; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return SourceRoot(dir)
		}
	}
	return SourceRoot(working)
}

// relative leaves a path outside the root as it is.
func (root SourceRoot) relative(path string) string {
	if root == "" || !filepath.IsAbs(path) {
		return path
	}
	if inside, ok := within(string(root), path); ok {
		return inside
	}
	// The compiler may have reached the same tree through a symbolic link.
	if inside, ok := within(resolved(string(root)), resolved(path)); ok {
		return inside
	}
	return path
}

func within(dir, path string) (string, bool) {
	relative, err := filepath.Rel(dir, path)
	return relative, err == nil && filepath.IsLocal(relative)
}

// resolvedPaths spares a bug that is suppressed or repeated a million times the system calls.
var resolvedPaths sync.Map

func resolved(path string) string {
	if known, ok := resolvedPaths.Load(path); ok {
		return known.(string)
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		target = path
	}
	resolvedPaths.Store(path, target)
	return target
}

// SourceLine returns the text of a frame's line, or nothing if the file cannot be read.
func (s *Sink) SourceLine(frame Frame) string { return s.recorder.root.lineOf(frame) }

func (root SourceRoot) lineOf(frame Frame) string {
	switch {
	case frame.Source != "" || frame.File == "" || frame.Line <= 0:
		return frame.Source
	case filepath.IsAbs(frame.File):
		return readLine(frame.File, frame.Line)
	}
	return readLine(filepath.Join(string(root), frame.File), frame.Line)
}

// source quotes the line of the stack's user frame, as a compiler would.
func (p *printer) source(stack Stack) {
	frame, _ := stack.UserFrame()
	text := p.root.lineOf(frame)
	if strings.TrimSpace(text) == "" || len(text) > maxSourceWidth {
		return
	}
	number := strconv.Itoa(frame.Line)
	p.line("    %s | %s", number, text)
	if frame.Column > 0 && frame.Column <= len(text) {
		p.styled(locationStyle, "    %s | %s^", blanked(number), blanked(text[:frame.Column-1]))
	}
	p.blank()
}

func blanked(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, text)
}

func readLine(path string, number int) string {
	// Code compiled from /dev/stdin or a pipe names a file that must not be read.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/") {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	lines := bufio.NewScanner(io.LimitReader(file, maxSourceBytes))
	for n := 1; lines.Scan(); n++ {
		if n == number {
			return strings.TrimRight(strings.TrimPrefix(lines.Text(), "\ufeff"), " \t")
		}
	}
	return ""
}
