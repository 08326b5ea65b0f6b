package report

import (
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// onTerminal returns what act wrote to a stderr that is a terminal 20 columns wide.
func onTerminal(t *testing.T, act func()) string {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer master.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	require.NoError(t, unix.IoctlSetWinsize(int(master.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: 20}))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_WRONLY|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	withStderr(t, terminal, act)
	shown, _ := io.ReadAll(master) // a closed terminal ends in EIO
	return string(shown)
}

func offTerminal(t *testing.T, act func()) string {
	t.Helper()
	file, err := os.Create(t.TempDir() + "/stderr")
	require.NoError(t, err)
	withStderr(t, file, act)
	return read(t, file.Name())
}

func withStderr(t *testing.T, file *os.File, act func()) {
	t.Helper()
	saved, err := unix.Dup(unix.Stderr)
	require.NoError(t, err)
	require.NoError(t, unix.Dup2(int(file.Fd()), unix.Stderr))
	defer func() {
		require.NoError(t, unix.Dup2(saved, unix.Stderr))
		require.NoError(t, unix.Close(saved))
		require.NoError(t, file.Close())
	}()
	act()
}

func TestColourIsForTerminals(t *testing.T) {
	emit := func(settings string, environment map[string]string) func() {
		return func() { open(t, "log_path=stderr:"+settings, environment).Emit(doubleFree()) }
	}
	noColor := map[string]string{"NO_COLOR": "1"}
	assert.Contains(t, onTerminal(t, emit("", nil)), "\x1b[1;31m")
	assert.Contains(t, offTerminal(t, emit("color=always", noColor)), "\x1b[1;31m")
	for _, plain := range []string{
		offTerminal(t, emit("", nil)), onTerminal(t, emit("color=never", nil)),
		onTerminal(t, emit("", noColor)), onTerminal(t, emit("", map[string]string{"TERM": "dumb"})),
	} {
		assert.Contains(t, plain, "SUMMARY")
		assert.NotContains(t, plain, "\x1b")
	}
}

func TestProgressErasesItself(t *testing.T) {
	act := func() {
		sink := open(t, "log_path=stderr", nil)
		sink.Progress("")
		sink.Progress("saxpy: 10% of 4096 workgroups")
		sink.Text("note")
		sink.Progress("20%")
		sink.Close()
	}
	assert.Equal(t, eraseLine+"saxpy: 10% of 4096 "+eraseLine+"note"+eraseLine+"20%"+eraseLine, onTerminal(t, act))
	assert.Equal(t, "note", offTerminal(t, act))
}

func TestUnwritableLogFallsBackToStderr(t *testing.T) {
	shown := offTerminal(t, func() { open(t, "log_path=/dev/null/log", nil).Emit(doubleFree()) })
	assert.Contains(t, shown, "cannot write the log_path file")
	assert.Contains(t, shown, "SUMMARY: AddressSanitizer: double-free")
}
