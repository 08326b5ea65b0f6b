package event_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/event"
	"github.com/hsasan/hsasan/mock/kfd"
)

type table struct {
	event.Table
	t *testing.T
}

func (e *table) create(kind kfd.EventType) kfd.EventData {
	id, err := e.Create(kind, kind == kfd.EventSignal)
	require.NoError(e.t, err)
	return kfd.EventData{EventID: id}
}

func (e *table) begin(all bool, data ...kfd.EventData) *event.Wakeup {
	wakeup := new(event.Wakeup)
	require.NoError(e.t, e.Begin(data, all, wakeup))
	return wakeup
}

func TestAnEventSetBeforeTheWaitFiresOnce(t *testing.T) {
	e := &table{t: t}
	signal := e.create(kfd.EventSignal)
	require.NoError(t, e.Set(signal.EventID))
	assert.Equal(t, kfd.WaitResultComplete, e.End(e.begin(false, signal)))
	assert.Equal(t, kfd.WaitResultTimeout, e.End(e.begin(false, signal)))
}

func TestWaitingForOneOrAll(t *testing.T) {
	e := &table{t: t}
	a, b := e.create(kfd.EventSignal), e.create(kfd.EventSignal)
	one, all := e.begin(false, a, b), e.begin(true, a, b)
	require.NoError(t, e.Set(b.EventID))
	require.NoError(t, e.Set(b.EventID))
	assert.True(t, one.Rung())
	assert.False(t, all.Rung())
	require.NoError(t, e.Set(a.EventID))
	assert.True(t, all.Rung())
}

func TestAgeRevealsAnEventThatAnotherWaiterTook(t *testing.T) {
	e := &table{t: t}
	data := []kfd.EventData{e.create(kfd.EventSignal)}
	require.NoError(t, e.Set(data[0].EventID))
	e.End(e.begin(false, data[0]))
	*data[0].LastEventAge() = 1
	assert.Equal(t, kfd.WaitResultComplete, e.End(e.begin(false, data...)))
	assert.Equal(t, kfd.WaitResultTimeout, e.End(e.begin(false, data...)))
}

func TestAWaiterThatForgetsTheAgeIsSlowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &table{t: t}
		data := e.create(kfd.EventSignal)
		require.NoError(t, e.Set(data.EventID))
		*data.LastEventAge() = 1
		for range 100 {
			e.End(e.begin(false, data))
		}
		wakeup := e.begin(false, data)
		assert.False(t, wakeup.Rung())
		time.Sleep(time.Second)
		assert.True(t, wakeup.Rung(), "it is still told")
		assert.Equal(t, kfd.WaitResultComplete, e.End(wakeup))

		wakeup = e.begin(false, data)
		require.NoError(t, e.Set(data.EventID))
		assert.True(t, wakeup.Rung(), "news is not delayed")
		e.End(wakeup)
	})
}

func TestDestroyingFailsWaits(t *testing.T) {
	e := &table{t: t}
	signal := e.create(kfd.EventSignal)
	wakeup := e.begin(false, signal)
	require.NoError(t, e.Destroy(signal.EventID))
	assert.ErrorIs(t, e.Set(signal.EventID), unix.EINVAL)
	assert.Equal(t, signal, e.create(kfd.EventSignal), "the id is reused")
	assert.True(t, wakeup.Rung())
	assert.Equal(t, kfd.WaitResultFail, e.End(wakeup))
}

func TestInterruptWithPartOfTheID(t *testing.T) {
	e := &table{t: t}
	var signal kfd.EventData
	for range 5000 {
		signal = e.create(kfd.EventSignal)
	}
	wakeup := e.begin(false, signal)
	e.Interrupt(uint32(signal.EventID+1) & 0xff)
	assert.False(t, wakeup.Rung())
	e.Interrupt(uint32(signal.EventID) & 0xff)
	assert.True(t, wakeup.Rung())
}

func TestTheFirstFaultIsKept(t *testing.T) {
	e := &table{t: t}
	first := kfd.MemoryExceptionData{VA: 0x1000}
	assert.False(t, e.Fault(first))
	data := []kfd.EventData{e.create(kfd.EventMemory)}
	assert.True(t, e.Fault(first))
	assert.True(t, e.Fault(kfd.MemoryExceptionData{VA: 0x2000}))
	e.End(e.begin(false, data...))
	assert.Equal(t, first, data[0].MemoryExceptionData)
}
