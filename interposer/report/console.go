package report

import (
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report/outfile"
	"github.com/hsasan/hsasan/interposer/report/record"
)

const eraseLine = "\r\x1b[K"

// console is where text goes: stderr, stdout or a log file.
type console struct {
	fd   int
	path string // the log file, made by the first write; when set, fd is only the fallback
	pid  int

	hasStderr func() bool // whether descriptor 2 is standard error, and not a file that took its number
	collected func() bool // whether "hsasan run" will show the reports that we cannot

	mode        options.Color
	noColor     bool
	dumb        bool
	showsStatus bool
}

func newConsole(o options.Options, process record.Process, getenv func(string) string) console {
	c := console{
		fd: unix.Stderr, pid: process.PID, mode: o.Color,
		hasStderr: func() bool { return true }, collected: func() bool { return false },
		noColor: getenv("NO_COLOR") != "", dumb: getenv("TERM") == "dumb",
	}
	switch {
	case o.LogPath == "" || o.LogPath == options.Stderr:
	case o.LogPath == options.Stdout:
		c.fd = unix.Stdout
	case record.HasPlaceholder(o.LogPath, "phr") || outfile.IsStream(o.LogPath):
		c.path = process.Expand(o.LogPath)
	default:
		c.path = process.Expand(o.LogPath + ".%p") // as ASan, and as CTest expects
	}
	return c
}

// colored asks each time, since a program may redirect its output while it runs.
func (c *console) colored() bool {
	if c.mode != options.ColorAuto {
		return c.mode == options.ColorAlways
	}
	return c.path == "" && !c.noColor && c.width(c.fd) > 0
}

// width is 0 for what is not a terminal that takes escape sequences.
func (c *console) width(fd int) int {
	size, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ)
	switch {
	case err != nil || c.dumb:
		return 0
	case size.Col == 0:
		return 80
	}
	return int(size.Col)
}

func (c *console) write(text string) {
	c.status("")
	if c.isCutOff() && !c.collected() {
		c.path, _ = filepath.Abs(fmt.Sprint("hsasan.log.", c.pid))
	}
	if c.path != "" {
		err := outfile.Append(c.path, []byte(text))
		if err == nil {
			return
		}
		c.path = ""
		text = c.noticeText(fmt.Sprintf("cannot write the log_path file, so writing here: %v", err)) + text
	}
	if !c.isCutOff() {
		writeAll(c.fd, text)
	}
}

// isCutOff reports whether text is meant for a standard error that is gone.
func (c *console) isCutOff() bool { return c.path == "" && c.fd == unix.Stderr && !c.hasStderr() }

func (c *console) noticeText(message string) string {
	return fmt.Sprintf("==%d==hsasan: %s\n", c.pid, message)
}

func (c *console) status(line string) {
	if line == "" && !c.showsStatus {
		return
	}
	width := c.width(unix.Stderr)
	if c.showsStatus = width > 0 && line != ""; width > 0 {
		// A line that wrapped could not be erased.
		writeAll(unix.Stderr, fmt.Sprintf("%s%.*s", eraseLine, width-1, printable(line)))
	}
}

// writeAll avoids os.File, which kills the process when stderr is a closed pipe.
func writeAll(fd int, text string) {
	for data := []byte(text); len(data) > 0; {
		n, err := unix.Write(fd, data)
		switch {
		case errors.Is(err, unix.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, -1)
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return
		default:
			data = data[n:]
		}
	}
}
