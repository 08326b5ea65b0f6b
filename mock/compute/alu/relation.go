package alu

// Relation is a set of outcomes of comparing two values.
type Relation uint8

// The outcomes.
const (
	Less Relation = 1 << iota
	Equal
	Greater
	Unordered
)

func relate[T int64 | uint64 | float64](a, b T) Relation {
	switch {
	case a < b:
		return Less
	case a == b:
		return Equal
	case a > b:
		return Greater
	}
	return Unordered
}
