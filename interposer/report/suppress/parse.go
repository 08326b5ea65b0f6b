package suppress

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report/plaintext"
)

const (
	maxFileBytes = 1 << 20
	maxLineBytes = 8 << 10
	overlapKind  = "param-overlap"
)

// scopes gives the types that suppress every kind. ASan's own are here so that one file can serve both.
func scopes() map[string]scope {
	return map[string]scope{
		"function":            functions | kernels,
		"fun":                 functions | kernels,
		"kernel":              kernels,
		"file":                files,
		"src":                 files,
		"library":             libraries,
		"lib":                 libraries,
		"interceptor_name":    functions,
		"interceptor_via_fun": functions,
		"interceptor_via_lib": libraries,
		"odr_violation":       0,
	}
}

// Load reads a file whose types may be any of kinds.
func Load(path string, kinds []string) (List, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Parse(path, file, kinds)
}

// Parse reads rules. Its errors start with name and the line's number.
func Parse(name string, input io.Reader, kinds []string) (List, error) {
	data, err := io.ReadAll(io.LimitReader(plaintext.NewReader(input), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", name, maxFileBytes>>20)
	}
	p := parser{kinds, scopes()}
	var list List
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n") {
		if line = withoutComment(line); line == "" {
			continue
		}
		rule, err := p.rule(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w (line %d is %.80q)", name, i+1, err, i+1, line)
		}
		list = append(list, rule)
	}
	return list, nil
}

// withoutComment leaves a # inside a word, which lambdas have in their names.
func withoutComment(line string) string {
	line = " " + strings.TrimPrefix(line, "\ufeff")
	for _, mark := range []string{" #", "\t#"} {
		line, _, _ = strings.Cut(line, mark)
	}
	return strings.TrimSpace(line)
}

type parser struct {
	kinds  []string
	scopes map[string]scope
}

func (p parser) rule(line string) (*Rule, error) {
	kind, name, found := strings.Cut(line, ":")
	kind, name = strings.ToLower(strings.TrimSpace(kind)), unquoted(strings.TrimSpace(name))
	switch {
	case len(line) > maxLineBytes:
		return nil, fmt.Errorf("longer than the limit of %d bytes", maxLineBytes)
	case !found:
		return nil, errors.New("want type:pattern, such as heap-buffer-overflow:my_kernel")
	case name == "":
		return nil, errors.New("the pattern is empty; * matches everything")
	case kind == "kind":
		kind, name = strings.ToLower(name), "*"
	}
	rule := &Rule{Text: line, kind: pattern("*"), name: compile(name)}
	var isScope bool
	if rule.scope, isScope = p.scopes[kind]; isScope {
		return rule, nil
	}
	if name == "*" {
		rule.name = nil
	}
	var err error
	rule.scope = everything
	rule.kind, err = p.kind(kind)
	return rule, err
}

func unquoted(text string) string {
	if len(text) >= 2 && text[0] == text[len(text)-1] && (text[0] == '"' || text[0] == '\'') {
		return text[1 : len(text)-1]
	}
	return text
}

func (p parser) kind(text string) (pattern, error) {
	if strings.HasSuffix(text, "-"+overlapKind) {
		return pattern(text), nil
	}
	kind := strings.ReplaceAll(text, "_", "-")
	if kind == overlapKind {
		return pattern("*-" + overlapKind), nil
	}
	if slices.ContainsFunc(p.kinds, pattern(kind).matches) {
		return pattern(kind), nil
	}
	types := slices.Concat(p.kinds, slices.Sorted(maps.Keys(p.scopes)))
	return nil, fmt.Errorf("unknown type %.80q; the nearest is %s", text, options.Nearest(kind, types))
}
