// Package outfile writes files that several processes share and that any of them may die writing.
// No descriptor stays open, since the program that we live in may close or count it.
package outfile

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// lockPatience bounds the wait for a process that was stopped while it held a lock.
const lockPatience = 30 * time.Second

// Append adds lines to a file, and makes the file and its directory if need be.
func Append(path string, lines []byte) error {
	return withLock(path, os.O_WRONLY|os.O_APPEND, func(file *os.File) error {
		if len(lines) == 0 {
			return nil
		}
		if endsMidLine(path) {
			lines = append([]byte{'\n'}, lines...)
		}
		_, err := file.Write(lines)
		return err
	})
}

// endsMidLine finds the half line of a writer that was killed, which must not spoil the next.
func endsMidLine(path string) bool {
	if IsStream(path) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var last [1]byte
	if _, err := file.Seek(-1, io.SeekEnd); err != nil {
		return false
	}
	_, err = file.Read(last[:])
	return err == nil && last[0] != '\n'
}

// Rewrite replaces a file's content with what edit makes of it, in one step.
func Rewrite(path string, edit func(old []byte) ([]byte, error)) error {
	return withCurrent(path, func(file *os.File) error { return rewrite(file, edit) })
}

// withCurrent locks a file that others may replace.
func withCurrent(path string, use func(*os.File) error) error {
	for start := time.Now(); ; {
		superseded := false
		err := withLock(path, os.O_RDWR, func(file *os.File) error {
			// Another process may have replaced the file while we waited for its lock.
			if superseded = !isAt(file, path) && time.Since(start) < lockPatience; superseded {
				return nil
			}
			return use(file)
		})
		if err != nil || !superseded {
			return err
		}
	}
}

func rewrite(file *os.File, edit func(old []byte) ([]byte, error)) error {
	old, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	content, err := edit(old)
	if err != nil || bytes.Equal(content, old) || replace(file, content) == nil {
		return err
	}
	// A file mounted into a container, or in a read-only directory, cannot be renamed over.
	if _, err := file.WriteAt(content, 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(content)))
}

func replace(file *os.File, content []byte) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(file.Name())
	if err != nil {
		return err
	}
	fresh, err := os.CreateTemp(filepath.Dir(target), ".hsasan-*")
	if err != nil {
		return err
	}
	_, err = fresh.Write(content)
	if err = errors.Join(err, fresh.Chmod(info.Mode()), fresh.Close()); err == nil {
		err = os.Rename(fresh.Name(), target)
	}
	if err != nil {
		_ = os.Remove(fresh.Name())
	}
	return err
}

// IsStream reports whether path is something that cannot be read back, such as a pipe or /dev/stdout.
func IsStream(path string) bool {
	if dir := filepath.Dir(path); dir == "/dev" || dir == "/dev/fd" || dir == "/proc/self/fd" {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

func withLock(path string, flags int, use func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, flags|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	lock(file)
	err = use(file)
	// Closing is not enough: a child forked meanwhile shares the lock.
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN)
	return errors.Join(err, file.Close())
}

// lock goes without where it must: some cluster file systems have no locks.
func lock(file *os.File) {
	for start := time.Now(); time.Since(start) < lockPatience; time.Sleep(time.Millisecond) {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) && !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

func isAt(file *os.File, path string) bool {
	opened, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(path)
	return err == nil && os.SameFile(opened, named)
}
