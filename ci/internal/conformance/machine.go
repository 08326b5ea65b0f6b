package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A machine is the checkout, the build under test and the Debian roots.
type machine struct {
	settings
	scripts string
	build   string
	cache   string            // outlives the run
	roots   map[string]string // by release
}

// newMachine takes the checkout and the build from the variables that the script sets.
func newMachine(ctx context.Context, settings settings) (*machine, error) {
	checkout, build := os.Getenv("HSASAN_CHECKOUT"), os.Getenv("HSASAN_TEST_BUILD")
	if checkout == "" || build == "" {
		return nil, errors.New("start this through scripts/conformance.sh")
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	m := &machine{
		settings: settings,
		scripts:  filepath.Join(checkout, "scripts"),
		cache:    filepath.Join(cache, "hsasan", "conformance"),
		roots:    map[string]string{},
	}
	if m.output == "" {
		m.output = filepath.Join(checkout, "build", "conformance", fmt.Sprintf("%s-seed%d", m.arch, m.seed))
	}
	if m.output, err = filepath.Abs(m.output); err != nil {
		return nil, err
	}
	if m.build, err = filepath.Abs(build); err != nil {
		return nil, err
	}

	// A mistyped option should not wait for gigabytes of packages.
	check := slices.Concat(m.hsasanRun(), []string{"true"})
	if message, err := exec.CommandContext(ctx, check[0], check[1:]...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("hsasan does not start (%w): %s", err, bytes.TrimSpace(message))
	}
	return m, errors.Join(os.MkdirAll(m.cache, 0o755), os.MkdirAll(m.output, 0o755))
}

// hsasanRun is the command that a test program follows.
func (m *machine) hsasanRun() []string {
	return slices.Concat(
		[]string{filepath.Join(m.build, "hsasan"), "run"},
		m.hsasan,
		[]string{"--device=mock", "--mock-arch=" + m.arch, fmt.Sprint("--exitcode=", statusReported), "--"},
	)
}

func (m *machine) install(ctx context.Context) error {
	script := func(name string, arguments ...string) (string, error) {
		command := exec.CommandContext(ctx, filepath.Join(m.scripts, name), arguments...)
		command.Stderr = os.Stderr
		output, err := command.Output()
		if err != nil {
			return "", fmt.Errorf("%s %s: %w", name, strings.Join(arguments, " "), err)
		}
		return strings.TrimSpace(string(output)), nil
	}
	for _, library := range m.libraries {
		if m.roots[library.release] == "" {
			_, err := script("deps.sh", "rocm-"+library.release)
			if err != nil {
				return err
			}
			if m.roots[library.release], err = script("rocm-root.sh", "path", library.release); err != nil {
				return err
			}
		}
		if _, err := script("rocm-root.sh", append([]string{"install", library.release}, library.packages...)...); err != nil {
			return err
		}
	}
	return nil
}

// plan draws a library's sample. What goes wrong is kept in the row, so that the others still run.
func (m *machine) plan(ctx context.Context, library *library) *row {
	w := &workspace{machine: m, library: library, directory: filepath.Join(m.output, strings.ToLower(library.name))}
	r := &row{workspace: w}
	if r.noCode, r.err = w.lacksCode(); r.noCode || r.err != nil {
		return r
	}
	if r.err = w.reset(); r.err != nil {
		return r
	}
	var tests []test
	if tests, r.err = library.list(ctx, w); r.err != nil {
		return r
	}
	if len(tests) == 0 && m.routines == nil {
		r.err = errors.New("its programs list no tests that we know")
		return r
	}
	tests = slices.DeleteFunc(tests, func(t test) bool { return m.routines != nil && !m.routines.MatchString(t.routine) })
	tests, r.tooLarge = bound(tests, library.limit)
	r.sample = draw(tests, int(math.Ceil(m.share*float64(library.quota))), m.seed)
	fmt.Fprintf(os.Stderr, "%s: %d tests of %d routines\n", library.name, len(r.sample), r.routines())
	return r
}
