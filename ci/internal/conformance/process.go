package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// groupCommand makes a command whose children die with it when ctx ends.
func groupCommand(ctx context.Context, line []string) *exec.Cmd {
	command := exec.CommandContext(ctx, line[0], line[1:]...)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	return command
}

// A process is a running test program.
type process struct {
	lines <-chan string // its output and errors, in order; closed once it has ended
	kill  func()

	pid   int
	state *os.ProcessState // set before lines is closed

	used     time.Duration
	measured time.Time
}

const (
	maxLine = 64 << 10
	tick    = 10 * time.Millisecond // USER_HZ
)

func startProcess(ctx context.Context, line []string) (*process, error) {
	ctx, kill := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	command := groupCommand(ctx, line)
	command.Stdout, command.Stderr = writer, writer
	if err := command.Start(); err != nil {
		kill()
		return nil, err
	}

	lines := make(chan string)
	p := &process{lines: lines, kill: kill, pid: command.Process.Pid}
	go func() {
		_ = command.Wait() // the state tells how it ended
		p.state = command.ProcessState
		writer.Close()
	}()
	go func() {
		defer close(lines)
		buffered := bufio.NewReaderSize(reader, maxLine)
		for {
			text, _, err := buffered.ReadLine()
			if err != nil {
				return
			}
			lines <- string(text)
		}
	}()
	return p, nil
}

// cpuTime is what the process and its descendants have used so far. Time limits count this, so
// that a busy machine gives the same outcomes as an idle one.
func (p *process) cpuTime() time.Duration {
	if time.Since(p.measured) >= tick { // the files are many, and have not changed sooner
		p.used, p.measured = max(p.used, treeTime(strconv.Itoa(p.pid))), time.Now()
	}
	return p.used
}

// finalTime is cpuTime once lines is closed.
func (p *process) finalTime() time.Duration {
	return max(p.used, p.state.UserTime()+p.state.SystemTime())
}

func treeTime(pid string) time.Duration {
	const utime, cstime = 11, 14 // among the fields after the command's name; see proc_pid_stat(5)

	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= cstime {
		return 0
	}
	var total time.Duration
	for _, field := range fields[utime : cstime+1] {
		ticks, _ := strconv.Atoi(field)
		total += time.Duration(ticks) * tick
	}
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			total += treeTime(child)
		}
	}
	return total
}

// A boundedWriter drops what goes past its room, and says so once.
type boundedWriter struct {
	to   io.Writer
	room int
}

func (w *boundedWriter) writeLine(line string) {
	if w.room < 0 {
		return
	}
	if w.room -= len(line) + 1; w.room < 0 {
		line = "[the rest of the output is left out]"
	}
	fmt.Fprintln(w.to, line)
}
