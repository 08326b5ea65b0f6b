package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hsasan/hsasan/hsabind/codeobject"
)

// A workspace is where one library's tests are listed and run.
type workspace struct {
	*machine
	library   *library
	directory string // for its logs, and the files that its programs need
}

// ownDirectory marks a directory as one that an earlier run made, and so may be emptied.
const ownDirectory = ".conformance"

func (w *workspace) reset() error {
	mark := filepath.Join(w.directory, ownDirectory)
	if _, err := os.Stat(mark); err == nil {
		if err := os.RemoveAll(w.directory); err != nil {
			return err
		}
	}
	if err := os.Mkdir(w.directory, 0o755); err != nil {
		return err
	}
	return os.WriteFile(mark, nil, 0o644)
}

// inRoot is where this process finds a file of the library's root.
func (w *workspace) inRoot(path string) string { return w.roots[w.library.release] + path }

func (w *workspace) lacksCode() (bool, error) {
	for _, pattern := range w.library.code {
		files, _ := filepath.Glob(w.inRoot(pattern))
		if len(files) == 0 {
			return false, fmt.Errorf("its root has no %s", pattern)
		}
		found, err := w.remember("has-code", files[0], func() ([]byte, error) {
			found, err := hasCode(files, w.arch)
			return strconv.AppendBool(nil, found), err
		})
		if err != nil || string(found) == "false" {
			return err == nil, err
		}
	}
	return false, nil
}

func hasCode(files []string, arch string) (bool, error) {
	for _, file := range files {
		entries, err := codeobject.InFile(file)
		if len(codeobject.Runnable(entries, codeobject.Target{Arch: arch})) > 0 {
			return true, nil
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

// remember keeps the answer to a slow question about a file and the architecture, until the file changes.
func (w *workspace) remember(question, file string, ask func() ([]byte, error)) ([]byte, error) {
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(w.cache, fmt.Sprintf("%s.%s.%s.%x-%x", info.Name(), question, w.arch, info.Size(), info.ModTime().Unix()))
	if answer, err := os.ReadFile(path); err == nil {
		return answer, nil
	}
	answer, err := ask()
	if err != nil {
		return nil, err
	}
	partial := fmt.Sprint(path, ".", os.Getpid()) // another run may be reading
	if err := os.WriteFile(partial, answer, 0o644); err != nil {
		return nil, err
	}
	return answer, os.Rename(partial, path)
}

// command runs a program under hsasan in the library's root. It holds the whole environment that
// we add, so that it can be typed to repeat a failure.
func (w *workspace) command(p *program, arguments ...string) []string {
	environment := []string{
		"env", "HSASAN_ROOT_SHARE=" + w.build + ":" + w.output,
		// The reference results' threads would spin on the cores that the mock needs.
		"OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "OMP_WAIT_POLICY=passive",
		"AMD_COMGR_CACHE_DIR=" + filepath.Join(w.cache, "comgr-"+w.library.release),
	}
	if options := os.Getenv("HSASAN_OPTIONS"); options != "" {
		environment = append(environment, "HSASAN_OPTIONS="+options)
	}
	return slices.Concat(
		environment, p.environment,
		[]string{filepath.Join(w.scripts, "rocm-root.sh"), "run", w.library.release},
		w.hsasanRun(), []string{p.path}, p.arguments, arguments,
	)
}

// query runs a program that lists tests, and returns its standard output. The user's options are
// left out, so that they cannot change the sample.
func (w *workspace) query(ctx context.Context, p *program, arguments ...string) ([]byte, error) {
	plain := *w.machine
	plain.hsasan = []string{"--checks=0", "--no-detect-leaks"}
	line := (&workspace{&plain, w.library, w.directory}).command(p, arguments...)

	ctx, cancel := context.WithTimeout(ctx, wallFactor*startupTime)
	defer cancel()
	var stderr bytes.Buffer
	command := groupCommand(ctx, line)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%w from %s\n%s", err, shellLine(line), stderr.Bytes()[max(0, stderr.Len()-2000):])
	}
	return output, nil
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellLine is a command as it would be typed.
func shellLine(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
