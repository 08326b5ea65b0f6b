package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

// The streams of streams.hip's script, of which the first is the null stream and the next two take turns with it.
const scriptStreams, scriptBlocking, scriptEvents = 6, 3, 8

// The script's memory is slots of a page: those of a device buffer, and then those of a pinned one.
const slotSize, deviceSlots, allSlots = 4096, 4, 8

// line is a line of the script.
type line struct {
	verb            byte
	stream, x, y, z int
}

func (l line) isWait() bool { return strings.IndexByte("wesd", l.verb) >= 0 }

// touches lists the bytes that a line writes and reads.
func (l line) touches() (writes, reads map[int]bool) {
	count, stride := l.z, 1
	switch l.verb {
	case 'k':
		count, stride = 64, l.z
	case 'h':
		count = 1
	case 'c', 'f':
	default:
		return nil, nil
	}
	writes, reads = map[int]bool{}, map[int]bool{}
	for i := range count {
		if writes[l.x+i*stride] = true; l.verb == 'k' || l.verb == 'c' {
			reads[l.y+i*stride] = true
		}
	}
	return writes, reads
}

// model is HIP's order, with a set of lines for each past.
type model struct {
	lines   []line
	bytes   [][2]map[int]bool
	streams [scriptStreams]map[int]bool
	events  [scriptEvents]map[int]bool
	host    map[int]bool
}

func union(sets ...map[int]bool) map[int]bool {
	all := map[int]bool{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}

func meet(a, b map[int]bool) bool {
	for at := range a {
		if b[at] {
			return true
		}
	}
	return false
}

func (m *model) pastOf(l line) map[int]bool {
	switch {
	case l.verb == 'h':
		return union(m.host)
	case l.stream == 0:
		return union(m.host, union(m.streams[:scriptBlocking]...))
	case l.stream < scriptBlocking:
		return union(m.host, m.streams[0], m.streams[l.stream])
	}
	return union(m.host, m.streams[l.stream])
}

// rival returns an earlier line that a next one would race with, or -1.
func (m *model) rival(l line) int {
	past := m.pastOf(l)
	writes, reads := l.touches()
	for i, earlier := range m.bytes {
		if !past[i] && (meet(earlier[0], writes) || meet(earlier[0], reads) || meet(earlier[1], writes)) {
			return i
		}
	}
	return -1
}

func (m *model) add(l line) {
	past := m.pastOf(l)
	switch l.verb {
	case 'r':
		m.streams[l.stream], m.events[l.x] = past, past
	case 'w':
		m.streams[l.stream] = union(past, m.events[l.x])
	case 'e':
		m.host = union(m.host, m.events[l.x])
	case 's':
		m.host = past
	case 'd':
		m.host = union(m.host, union(m.streams[:]...))
	case 'h':
		m.host = union(m.host, map[int]bool{len(m.lines): true})
	default:
		m.streams[l.stream] = union(past, map[int]bool{len(m.lines): true})
	}
	writes, reads := l.touches()
	m.lines, m.bytes = append(m.lines, l), append(m.bytes, [2]map[int]bool{writes, reads})
}

func racy(lines []line) bool {
	var m model
	return slices.ContainsFunc(lines, func(l line) bool {
		defer m.add(l)
		return m.rival(l) >= 0
	})
}

// randomScript is correct, and mostly waits only where it must.
func randomScript(random *rand.Rand) []line {
	var m model
	for range 24 {
		to := random.IntN(allSlots)
		from := (to + 1 + random.IntN(allSlots-1)) % allSlots
		l := line{"kkcf"[random.IntN(4)], random.IntN(scriptStreams), to*slotSize + random.IntN(4)*17, from*slotSize + random.IntN(4)*17, 16 + random.IntN(64)}
		switch {
		case l.verb == 'k':
			l.z = 2 + 2*random.IntN(2)
		case l.verb == 'c' && min(to, from) >= deviceSlots: // HIP would wait for it
			l.y %= deviceSlots * slotSize
		case l.verb == 'f' && to >= deviceSlots:
			l.verb = 'h'
		}
		for i := m.rival(l); i >= 0; i = m.rival(l) {
			stream, event := m.lines[i].stream, random.IntN(scriptEvents)
			switch way := random.IntN(12); {
			case way == 0:
				m.add(line{verb: 'd'})
			case way < 3 || l.verb == 'h' && way < 7:
				m.add(line{verb: 's', stream: stream})
			case way < 5 || l.verb == 'h':
				m.add(line{verb: 'r', stream: stream, x: event})
				m.add(line{verb: 'e', x: event})
			default:
				m.add(line{verb: 'r', stream: stream, x: event})
				m.add(line{verb: 'w', stream: l.stream, x: event})
			}
		}
		m.add(l)
	}
	return append(m.lines, line{verb: 'd'})
}

func scriptText(lines []line) string {
	var text strings.Builder
	for _, l := range lines {
		fmt.Fprintf(&text, "%c %d %d %d %d\n", l.verb, l.stream, l.x, l.y, l.z)
	}
	return text.String()
}

func TestRandomStreamPrograms(t *testing.T) {
	t.Parallel()
	const correct, broken = 150, 20
	program := streamsProgram(t, harness.ROCm72()).Options("detect_races=1")
	random := rand.New(rand.NewPCG(14, 1))
	var all []line
	for i := range correct {
		script := randomScript(random)
		if all = append(all, script...); i >= broken {
			continue
		}
		for _, drop := range random.Perm(len(script)) {
			if without := slices.Delete(slices.Clone(script), drop, drop+1); script[drop].isWait() && racy(without) {
				t.Run(fmt.Sprint(i), func(t *testing.T) {
					t.Log(scriptText(without))
					program.Stdin(scriptText(without)).Run(t, "script").Report(streamRace)
				})
				break
			}
		}
	}
	program.Stdin(scriptText(all)).Run(t, "script").Clean().Prints("finished")
}
