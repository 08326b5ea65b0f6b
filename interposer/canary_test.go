package interposer

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

const damage = "heap-buffer-overflow (redzone overwritten)"

func suppressing(t *testing.T, rule string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rules")
	require.NoError(t, os.WriteFile(path, []byte(rule+"\n"), 0o600))
	return "suppressions=" + path
}

func TestAReportedCopyLeavesTheCanaryArmed(t *testing.T) {
	p := start(t, "")
	main := p.from(1)
	queue, buffer := main.queue(), main.allocate(devicePool, 100)
	main.launch(queue, buffer, 99)
	main.copy(p.memory(mem.PageSize), buffer, 101)
	p.from(2).copy(buffer, p.memory(mem.PageSize), 101)
	main.launch(queue, buffer, 100)
	main.wait()
	assert.Equal(t, []string{"heap-buffer-overflow", "heap-buffer-overflow", damage}, p.reported())
}

func TestASuppressedCopyDamagesACanaryOnlyUntilTheNextLaunch(t *testing.T) {
	p := start(t, suppressing(t, "heap-buffer-overflow:"+filepath.Base(os.Args[0])))
	suppressed := caller{process: p, pc: reflect.ValueOf(suppressing).Pointer() + 1} // the only one in a file
	queue, buffer := p.from(1).queue(), p.from(1).allocate(devicePool, 100)
	for site, offset := range []Address{99, 99, 101} {
		p.from(uintptr(2+site)).launch(queue, buffer, offset)
		if site < 2 {
			suppressed.copy(buffer, p.memory(mem.PageSize), 104)
			require.Zero(t, *hsabind.At[byte](buffer + 103))
		}
		p.from(1).wait()
		assert.Len(t, p.reported(), site/2)
	}
}

func TestACanaryIsRenewedAfterItsReport(t *testing.T) {
	p := start(t, "")
	queue, buffer := p.from(1).queue(), p.from(1).allocate(hiddenPool, 100)
	for site, offset := range []Address{100, 99, 104} {
		p.from(uintptr(site)).launch(queue, buffer, offset)
		p.from(1).wait()
	}
	p.from(1).free(buffer)
	assert.Equal(t, []string{damage, damage}, p.reported())
}

func TestACanaryIsRenewedOnlyOnceAKnownOverrunIsOver(t *testing.T) {
	p := start(t, suppressing(t, "heap-buffer-overflow:touch"), exact)
	main := p.from(1)
	queue, other, buffer := main.queue(), main.queue(), main.allocate(hostPool, 100)
	overrun := main.submit(queue, p.packet(buffer))
	p.write(&overrun[0], buffer+100)
	main.launch(other, buffer, 0)
	*hsabind.At[byte](buffer + 101) = 1 // the same kernel goes on
	addToSignal(overrun[0].Completion, -1)
	main.launch(other, buffer, 0)
	main.call("exiting")
	assert.Empty(t, p.reported())

	*hsabind.At[byte](buffer + 100) = 1
	main.free(buffer)
	assert.Equal(t, []string{damage}, p.reported())
}

func TestBuffersAreArmedAtOnceUntilALaunchHasBeenSeen(t *testing.T) {
	p := start(t, "")
	main := p.from(1)
	early := main.allocate(devicePool, 100)
	*hsabind.At[byte](early + 100) = 1
	main.free(early)
	assert.Equal(t, []string{damage}, p.reported())

	main.launch(main.queue(), p.memory(1), 0)
	assert.Zero(t, *hsabind.At[byte](main.allocate(devicePool, 100) + 100))
}
