package outfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Growing is a file that changes only at its end, each time in one step, at a cost that does not
// depend on its size. A write of several pages is not one step, since a kill can stop it between
// them. So the change goes to a hidden twin, which then swaps names with the file, and is left one change behind.
type Growing struct {
	Path string

	copied  bool // this process has made the twin a whole copy, so that none from an earlier run is trusted
	inPlace bool // the file cannot be swapped, as on NFS or when it is mounted into a container
}

// maxReplaced is the most of the file's end that one change may replace.
const maxReplaced = 4096

// Locked calls use with the file, which no other process changes meanwhile.
func (g *Growing) Locked(use func(file *os.File, size int64) error) error {
	return withCurrent(g.Path, func(file *os.File) error {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		return use(file, info.Size())
	})
}

// Rewrite is the package's Rewrite, for use under Locked.
func (g *Growing) Rewrite(file *os.File, edit func(old []byte) ([]byte, error)) error {
	_ = os.Remove(twinOf(g.Path)) // usually there is none
	return rewrite(file, edit)
}

// ReplaceEnd puts longer text in place of the few bytes from an offset on. It is the last use of the file under Locked.
func (g *Growing) ReplaceEnd(file *os.File, offset int64, text []byte) error {
	if !g.inPlace && g.swapIn(file, offset, text) == nil {
		return nil
	}
	g.inPlace = true
	_ = os.Remove(twinOf(g.Path))
	_, err := file.WriteAt(text, offset)
	return err
}

func (g *Growing) swapIn(file *os.File, offset int64, text []byte) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	twin, err := os.OpenFile(twinOf(g.Path), os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	same, err := twin.Seek(0, io.SeekEnd)
	if same = max(0, min(same, offset)-maxReplaced); !g.copied {
		same, g.copied = 0, true
	}
	if err == nil {
		_, err = io.Copy(io.NewOffsetWriter(twin, same), io.NewSectionReader(file, same, offset-same))
	}
	if err == nil {
		_, err = twin.WriteAt(text, offset)
	}
	_ = twin.Chmod(info.Mode()) // another user's has the mode already
	if err := errors.Join(err, twin.Truncate(offset+int64(len(text))), twin.Close()); err != nil {
		return err
	}
	return unix.Renameat2(unix.AT_FDCWD, twin.Name(), unix.AT_FDCWD, resolved(g.Path), unix.RENAME_EXCHANGE)
}

// Close removes the twin. Another process that is still writing makes a new one.
func (g *Growing) Close() error {
	if _, err := os.Lstat(twinOf(g.Path)); err != nil {
		return nil //nolint:nilerr // there is none
	}
	return g.Locked(func(*os.File, int64) error {
		_ = os.Remove(twinOf(g.Path)) // another process may have been first
		return nil
	})
}

func twinOf(path string) string {
	directory, name := filepath.Split(resolved(path))
	return directory + "." + name + ".next"
}

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
