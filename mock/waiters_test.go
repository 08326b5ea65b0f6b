package mock

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/kfd"
)

// wakeLog has zero for each WakeAll.
type wakeLog chan kfd.SignalHandle

func (l wakeLog) Wake(signal kfd.SignalHandle) { l <- signal }
func (l wakeLog) WakeAll()                     { l <- 0 }

func TestWaitersHearOfInterruptsAndCompletions(t *testing.T) {
	woken, finish := make(wakeLog, 2), make(chan struct{})
	r := newRig(t, Config{Waiters: woken})
	r.engine = fakeEngine(func(_ context.Context, d *compute.Dispatch) error {
		d.Interrupt(1)
		<-finish
		return nil
	})
	q := r.newQueue(kfd.QueueTypeComputeAQL)
	require.False(t, r.IsBusy())

	done, handle := r.newSignal(1)
	submit(q, kernelPacket(handle))
	require.Zero(t, <-woken)
	require.True(t, r.IsBusy())

	close(finish)
	require.Equal(t, handle, <-woken)
	require.Zero(t, done.Value.Load(), "the signal changes first")
	r.eventually(func() bool { return !r.IsBusy() })
}
