package suppress

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/hsasan/hsasan/internal/pattern"
	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report/plaintext"
)

const (
	maxFileBytes = 1 << 20
	maxLineBytes = 8 << 10
	maxPast      = 16 // the widest load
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
	kind, conditions, conditional := strings.Cut(kind, "(")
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
	rule := &Rule{Text: line, kind: pattern.Pattern("*"), name: pattern.Compile(name)}
	if conditional {
		if err := rule.addConditions(conditions); err != nil {
			return nil, err
		}
	}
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

// addConditions reads what follows the parenthesis in "heap-buffer-overflow(read, owner=libfoo)".
func (r *Rule) addConditions(text string) error {
	text, closed := strings.CutSuffix(strings.TrimSpace(text), ")")
	if !closed {
		return errors.New("want type(conditions):pattern, with no colon in the conditions")
	}
	for condition := range strings.SplitSeq(text, ",") {
		key, value, assigned := strings.Cut(condition, "=")
		switch key, value = strings.ToLower(strings.TrimSpace(key)), unquoted(strings.TrimSpace(value)); {
		case key == "read" && !assigned:
			r.readsOnly = true
		case key == "owner" && value != "" && r.owner == nil:
			r.owner = pattern.Compile(value)
		case key == "via" && value != "" && r.via == nil:
			r.via = pattern.Compile(value)
		case key == "later_batch" && !assigned:
			r.laterBatch = true
		case key == "past" && r.past == 0:
			if r.past, _ = strconv.ParseUint(value, 10, 64); r.past == 0 || r.past > maxPast {
				return fmt.Errorf("want past=N, with N from 1 to %d bytes", maxPast)
			}
		default:
			return fmt.Errorf("bad condition %.80q; there are read, owner=PATTERN, via=PATTERN, later_batch and past=N, each at most once", strings.TrimSpace(condition))
		}
	}
	if r.past > 0 && !r.readsOnly {
		return errors.New("past=N needs read")
	}
	if r.laterBatch && !r.readsOnly {
		return errors.New("later_batch needs read")
	}
	return nil
}

func unquoted(text string) string {
	if len(text) >= 2 && text[0] == text[len(text)-1] && (text[0] == '"' || text[0] == '\'') {
		return text[1 : len(text)-1]
	}
	return text
}

func (p parser) kind(text string) (pattern.Pattern, error) {
	if strings.HasSuffix(text, "-"+overlapKind) {
		return pattern.Pattern(text), nil
	}
	kind := strings.ReplaceAll(text, "_", "-")
	if kind == overlapKind {
		return pattern.Pattern("*-" + overlapKind), nil
	}
	if slices.ContainsFunc(p.kinds, pattern.Pattern(kind).Matches) {
		return pattern.Pattern(kind), nil
	}
	types := slices.Concat(p.kinds, slices.Sorted(maps.Keys(p.scopes)))
	return nil, fmt.Errorf("unknown type %.80q; the nearest is %s", text, options.Nearest(kind, types))
}
