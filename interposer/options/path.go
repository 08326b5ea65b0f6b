package options

import (
	"fmt"
	"path/filepath"
	"strings"
)

// The values of log_path that name no file.
const (
	Stderr = "stderr"
	Stdout = "stdout"
)

// Path is the value of an option that names a file or a directory.
type Path struct {
	Field   *string
	Pattern bool // %p, %h, %r and %% are expanded in it
	Streams bool // it may be Stderr or Stdout
}

// Set takes any text: whether a path works shows when it is opened.
func (p Path) Set(text string) error {
	*p.Field = text
	return nil
}

func (p Path) String() string { return *p.Field }

// Accepts describes the valid values, for help.
func (Path) Accepts() string { return "a path" }

// ResolvePaths makes every path absolute, so that it means the same after a chdir.
func (o *Options) ResolvePaths(getenv func(string) string) error {
	for _, option := range o.All() {
		if path, is := option.Value.(Path); is {
			if err := path.resolve(getenv("HOME")); err != nil {
				return fmt.Errorf("%s=%s: %w", option.Key, path, err)
			}
		}
	}
	return nil
}

func (p Path) resolve(home string) error {
	path := *p.Field
	if path == "" || filepath.IsAbs(path) || p.Streams && (path == Stderr || path == Stdout) {
		return nil
	}
	// No shell expands the tilde of "--json=~/x".
	base := "."
	if rest, is := strings.CutPrefix(path, "~/"); is && home != "" {
		base, path = home, rest
	}
	base, err := filepath.Abs(base)
	if err != nil {
		return err
	}
	if p.Pattern {
		base = strings.ReplaceAll(base, "%", "%%")
	}
	*p.Field = filepath.Join(base, path)
	return nil
}
