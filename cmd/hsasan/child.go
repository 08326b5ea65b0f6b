package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

// findProgram searches as a shell does.
func findProgram(name string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	path, err := exec.LookPath(name)
	if err == nil || errors.Is(err, exec.ErrDot) {
		return path, nil
	}
	if info, err := os.Stat(name); err == nil && !info.IsDir() {
		return "", fmt.Errorf("%s: %w; to run the file in this directory, write ./%s", name, exec.ErrNotFound, name)
	}
	return "", fmt.Errorf("%s: %w", name, exec.ErrNotFound)
}

func startFailure(err error) int {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return statusNotFound
	}
	return statusNotExecutable
}

// supervise runs the program to its end, with our descriptors, process group and environment.
func supervise(path string, line []string, signals <-chan os.Signal) (pid int, ending syscall.WaitStatus, err error) {
	// The parent-death signal follows the thread that forked.
	runtime.LockOSThread()
	child, err := start(path, line)
	if errors.Is(err, syscall.ENOEXEC) && isText(path) {
		child, err = start("/bin/sh", append([]string{"sh", path}, line[1:]...))
	}
	if err != nil {
		return 0, 0, fmt.Errorf("cannot run %s: %w", line[0], errors.Unwrap(err))
	}
	pid = child.Pid
	go forward(signals, child)
	state, err := child.Wait()
	if err != nil {
		return pid, 0, err
	}
	ending, _ = state.Sys().(syscall.WaitStatus)
	return pid, ending, nil
}

func start(path string, line []string) (*os.Process, error) {
	return os.StartProcess(path, line, &os.ProcAttr{
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
		Sys:   &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}, // the one signal that we cannot pass on
	})
}

// isText recognises a script with no #! line.
func isText(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 256)
	n, _ := file.Read(head)
	return !bytes.Contains(head[:n], []byte{0})
}
