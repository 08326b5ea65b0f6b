package work

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/order"
)

func TestLaunchesThatNeverStartAreForgotten(t *testing.T) {
	tracker := New(Config{})
	waiting, packet := &Dispatch{Launch: Launch{At: 1}}, hsabind.Packet{Header: hsabind.PacketKernelDispatch}
	tracker.stamp(waiting, &packet)
	for at := order.Tick(2); at < 20_000; at++ {
		tracker.stamp(&Dispatch{Launch: Launch{At: at}, retired: true}, &hsabind.Packet{Header: hsabind.PacketKernelDispatch})
	}
	assert.Less(t, len(tracker.stamped), 2000)
	assert.Same(t, waiting, tracker.Running(0, &packet))
}
