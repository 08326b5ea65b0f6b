package hazard

// Time counts operations in the order in which the program asked for them. The first is 1.
type Time uint64

// point is an operation's place. A lane is a chain of operations, each after the one before.
type point struct {
	lane int
	time Time
}

// hostLane has what host threads do themselves.
const hostLane = 0

// Past is a vector clock: for each lane, its last operation that happens before something. Once shared, it does not change.
type Past []Time

func (p Past) has(at point) bool { return at.lane < len(p) && p[at.lane] >= at.time }

// reached is the time of a lane's last operation in the past, or 0.
func (p Past) reached(lane int) Time {
	if lane < len(p) {
		return p[lane]
	}
	return 0
}

// Has reports whether an operation is in the past.
func (p Past) Has(op *Op) bool { return p.has(op.point) }

func (p Past) covers(other Past) bool {
	for lane, time := range other {
		if time > 0 && !p.has(point{lane, time}) {
			return false
		}
	}
	return true
}

// absorb changes p, which must not be shared.
func (p *Past) absorb(other Past) {
	if missing := len(other) - len(*p); missing > 0 {
		*p = append(*p, make(Past, missing)...)
	}
	for lane, time := range other {
		(*p)[lane] = max((*p)[lane], time)
	}
}

// Join returns the past of what comes after both.
func Join(a, b Past) Past {
	switch {
	case a.covers(b):
		return a
	case b.covers(a):
		return b
	}
	joined := append(make(Past, 0, max(len(a), len(b))), a...)
	joined.absorb(b)
	return joined
}
