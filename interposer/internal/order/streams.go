package order

import "maps"

// Stream names a queue of work, as the program sees it.
type Stream struct {
	Handle uintptr
	// These tell apart the streams that share a handle: each device's null stream, and each thread's own.
	Device int32
	Thread uint32
}

// Event is the handle of an event.
type Event uintptr

// Point is an operation's place on its stream. The zero Point comes before everything.
type Point struct {
	Stream Stream
	Index  uint64 // counts from 1
}

// Past is a vector clock: for each stream, how many of its operations happen before something.
type Past map[Stream]uint64

// Has reports whether an operation is in the past.
func (p Past) Has(op Point) bool { return op.Index <= p[op.Stream] }

func (p Past) join(other Past) {
	for stream, count := range other {
		p[stream] = max(p[stream], count)
	}
}

// Graph is the happens-before order that a program has asked for, among its streams, its events and the host.
// It has only the edges that it is told of, so what it says is ordered, is.
//
// The host is one timeline, since its threads may hand work over in ways that no runtime sees.
// A Graph is not safe for concurrent use.
type Graph struct {
	streams map[Stream]Past
	events  map[Event]Past
	host    Past
}

// NewGraph returns a graph with no operations.
func NewGraph() *Graph {
	return &Graph{map[Stream]Past{}, map[Event]Past{}, Past{}}
}

// tail is the past of what a stream is given next.
func (g *Graph) tail(s Stream) Past {
	if g.streams[s] == nil {
		g.streams[s] = Past{}
	}
	return g.streams[s]
}

// Enqueue puts an operation on a stream.
func (g *Graph) Enqueue(s Stream) Point {
	past := g.tail(s)
	past[s]++
	return Point{s, past[s]}
}

// Record makes an event stand for a stream's work so far, in place of what it stood for.
func (g *Graph) Record(e Event, s Stream) { g.events[e] = maps.Clone(g.streams[s]) }

// Wait puts a stream's later work after what an event stands for now.
func (g *Graph) Wait(s Stream, e Event) { g.tail(s).join(g.events[e]) }

// FinishedStream is the host learning that a stream's work is done.
func (g *Graph) FinishedStream(s Stream) { g.host.join(g.streams[s]) }

// FinishedEvent is the host learning that an event has happened.
func (g *Graph) FinishedEvent(e Event) { g.host.join(g.events[e]) }

// FinishedAll is FinishedStream for each stream that meets a condition.
func (g *Graph) FinishedAll(which func(Stream) bool) {
	for s, past := range g.streams {
		if which(s) {
			g.host.join(past)
		}
	}
}

// Done reports whether the host knows that an operation is over.
func (g *Graph) Done(op Point) bool { return g.host.Has(op) }

// Precedes reports whether an operation happens before whatever a stream is given next.
func (g *Graph) Precedes(op Point, s Stream) bool {
	return g.Done(op) || g.streams[s].Has(op)
}
