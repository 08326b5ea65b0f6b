package harness

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// step is one run of a compiler or linker.
type step struct {
	root      debianRoot
	tool      string
	arguments []string
	inputs    []string // files whose content decides the result
	output    string   // the result's base name
}

// result is the path of the step's output, which is made unless an earlier run left it.
func (s step) result(t testing.TB) string {
	t.Helper()
	key, err := s.key()
	require.NoError(t, err)
	path := filepath.Join(cachePath("fixtures"), key, s.output)
	if !exists(path) {
		require.NoError(t, s.produce(path, s.root.enter(t)))
	}
	return path
}

func (s step) key() (string, error) {
	installation := s.tool
	if s.root != "" { // its tools are links that lead out of it, but a root is made whole
		installation = s.root.outside(Debian().HIPLibrary())
	}
	tool, err := os.Stat(installation)
	if err != nil {
		return "", err
	}
	description := fmt.Appendf(nil, "%q %d %d %q %q", s.root.outside(s.tool), tool.Size(), tool.ModTime().Unix(), s.arguments, s.output)
	for _, input := range s.inputs {
		content, err := os.ReadFile(input)
		if err != nil {
			return "", err
		}
		description = fmt.Appendf(description, " %x", sha256.Sum256(content))
	}
	sum := sha256.Sum256(description)
	return hex.EncodeToString(sum[:10]), nil
}

// produce runs the tool under a lock, so that parallel tests and other processes wait for one run.
func (s step) produce(path string, enterRoot []string) error {
	directory := filepath.Dir(path)
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return err
	}
	lock, err := os.Open(directory)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	if exists(path) {
		return nil
	}
	partial := filepath.Join(directory, "partial-"+s.output)
	line := slices.Concat(enterRoot, []string{s.tool}, s.arguments, []string{"-o", partial})
	command := exec.Command(line[0], line[1:]...)
	command.Dir = directory
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return os.Rename(partial, path)
}

var includeLine = regexp.MustCompile(`(?m)^\s*#\s*include\s*["<]([^">]+)[">]`)

// withLocalHeaders lists source and what it includes from its own directory or a -IDIRECTORY flag.
func withLocalHeaders(source string, flags []string) ([]string, error) {
	var directories []string
	for _, flag := range flags {
		if directory, ok := strings.CutPrefix(flag, "-I"); ok {
			directories = append(directories, directory)
		}
	}
	files := []string{source}
	for i := 0; i < len(files); i++ {
		content, err := os.ReadFile(files[i])
		if err != nil {
			return nil, err
		}
		for _, include := range includeLine.FindAllSubmatch(content, -1) {
			for _, directory := range append([]string{filepath.Dir(files[i])}, directories...) {
				header := filepath.Join(directory, string(include[1]))
				if info, err := os.Stat(header); err == nil && !info.IsDir() && !slices.Contains(files, header) {
					files = append(files, header)
				}
			}
		}
	}
	return files, nil
}
