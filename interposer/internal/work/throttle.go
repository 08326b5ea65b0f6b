package work

import (
	"time"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
	"github.com/hsasan/hsasan/interposer/internal/sys"
)

// throttle keeps the real queue behind an intercept queue from filling up, which ROCr 5 does not
// survive. The real read index is hidden, so marker packets tell how far the GPU has read.
// A nil throttle passes everything.
type throttle struct {
	size, step int64
	progress   hsabind.Signal

	written, sinceMarker int64
	markers              []int64 // where the unfinished ones are
	passed, consumed     int64   // finished markers, and the packets up to the last of them
	stalled              bool
	held                 []hsabind.Packet
}

func newThrottle(rt *runtimes.Loaded, size int64) *throttle {
	progress := rt.NewSignal(counterStart, hsabind.SignalPolled)
	if progress == 0 {
		return nil
	}
	return &throttle{size: size, step: max(size/64, 8), progress: progress}
}

func (t *throttle) signals() []hsabind.Signal {
	if t == nil {
		return nil
	}
	return []hsabind.Signal{t.progress}
}

// pass adds a marker when one is due, waits until the packets fit, and returns those to submit.
// If they may not fit, they are held while more follow, as ROCr copes with one overflow at a time.
func (t *throttle) pass(packets []hsabind.Packet, moreFollow func() bool) []hsabind.Packet {
	if t == nil {
		return packets
	}
	// ROCr also hangs if a write overflows before it has used all but the ring's last slot once.
	t.sinceMarker += int64(len(packets))
	if t.sinceMarker >= t.step && t.written+int64(len(packets)) != t.size-1 {
		packets = append(packets, hsabind.Packet{Header: hsabind.PacketBarrierAnd, Completion: t.progress})
		t.sinceMarker = 0
		t.markers = append(t.markers, t.written+int64(len(packets)))
	}
	t.written += int64(len(packets))
	if !t.wait() && moreFollow() {
		t.held = append(t.held, packets...)
		return nil
	}
	if t.held != nil {
		packets, t.held = append(t.held, packets...), nil
	}
	return packets
}

// wait gives up on a GPU that makes no progress as long as the program, without our
// markers, would still have had room: it may fill the queue before it lets the GPU start.
func (t *throttle) wait() (fits bool) {
	const patience, poll = time.Second, 50 * time.Microsecond
	for since := (time.Time{}); ; sys.Pause(poll) {
		for ; t.passed < counterStart-t.progress.Load(); t.passed++ {
			t.consumed, t.markers = t.markers[0], t.markers[1:]
			t.stalled, since = false, time.Time{}
		}
		outstanding := t.written - t.consumed
		if outstanding < t.size {
			return true
		}
		if since.IsZero() {
			since = time.Now()
		}
		if t.stalled = t.stalled || time.Since(since) > patience; t.stalled && outstanding <= t.size+t.size/t.step+t.step+1 {
			return false
		}
	}
}
