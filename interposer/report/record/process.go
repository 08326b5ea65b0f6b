package record

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// RunVariable names the file in which "hsasan run" collects the records of every process under it.
const RunVariable = "HSASAN_RUN_FILE"

// Process says who made a record.
type Process struct {
	PID     int    `json:"pid"`
	Host    string `json:"host,omitempty"`
	Rank    *int   `json:"rank,omitempty"`
	Program string `json:"program,omitempty"`
	Command string `json:"command,omitempty"` // as a shell takes it
}

// rankVariables has the inner launchers first: mpirun or torchrun often runs inside one Slurm task.
var rankVariables = []string{
	"OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID",
	"FLUX_TASK_RANK", "SLURM_PROCID",
}

// ThisProcess describes the calling process.
func ThisProcess(getenv func(string) string) Process {
	process := Process{PID: os.Getpid()}
	process.Host, _ = os.Hostname()
	if program, err := os.Executable(); err == nil {
		process.Program = filepath.Base(program)
	}
	if arguments, err := os.ReadFile("/proc/thread-self/cmdline"); err == nil {
		process.Command = commandLine(string(arguments))
	}
	for _, name := range rankVariables {
		if rank, err := strconv.Atoi(strings.TrimSpace(getenv(name))); err == nil && rank >= 0 {
			process.Rank = &rank
			break
		}
	}
	return process
}

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// commandLine joins arguments that each end with a zero byte. A very long line is cut.
func commandLine(arguments string) string {
	const longest = 4096
	words := strings.Split(strings.TrimSuffix(arguments, "\x00"), "\x00")
	for i, word := range words {
		if !needsNoQuotes.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	line := strings.Join(words, " ")
	if len(line) > longest {
		line = line[:longest] + "..."
	}
	return strings.ToValidUTF8(line, "?")
}

// Expand replaces %p, %h, %r and %% in a path. A process with no rank is rank 0.
func (p Process) Expand(path string) string {
	rank := 0
	if p.Rank != nil {
		rank = *p.Rank
	}
	return strings.NewReplacer("%%", "%", "%p", strconv.Itoa(p.PID), "%h", p.Host, "%r", strconv.Itoa(rank)).Replace(path)
}

// HasPlaceholder reports whether a path has any of the given placeholders, such as "p" for %p.
func HasPlaceholder(path, letters string) bool {
	path = strings.ReplaceAll(path, "%%", "")
	return strings.ContainsFunc(letters, func(letter rune) bool { return strings.Contains(path, "%"+string(letter)) })
}

// NoStderr is the Captured of a process that has closed its standard error.
const NoStderr = "closed"

// CapturedStderr identifies stderr when it is a file with no name, and is otherwise empty. pytest
// captures output in such a file, which nobody reads once a report has stopped the process.
func CapturedStderr() string {
	var stat unix.Stat_t
	if unix.Fstat(unix.Stderr, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Nlink > 0 {
		return ""
	}
	return fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}
