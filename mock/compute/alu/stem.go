package alu

import "strings"

// Stem returns a mnemonic without its family prefix and type suffixes, which is how
// the tables name operations: v_pk_add_f16 and s_add_u32 are both "add".
func Stem(name string) string {
	stem := strings.TrimPrefix(name[len("v_"):], "pk_")
	for {
		i := strings.LastIndexByte(stem, '_')
		if i < 0 || !isTypeSuffix(stem[i+1:]) {
			return stem
		}
		stem = stem[:i]
	}
}

func isTypeSuffix(s string) bool {
	return len(s) > 1 && strings.ContainsAny(s[:1], "biuf") && strings.Trim(s[1:], "0123456789") == ""
}

// Relation is a set of outcomes of comparing two values.
type Relation uint8

// The outcomes.
const (
	Less Relation = 1 << iota
	Equal
	Greater
	Unordered
)

// RelationOf returns the outcomes for which a comparison, such as "cmpx_nle", holds.
func RelationOf(stem string) (Relation, bool) {
	kind, name, _ := strings.Cut(stem, "_")
	if kind != "cmp" && kind != "cmpx" && kind != "cmpk" {
		return 0, false
	}
	switch name {
	case "ne":
		return Less | Greater, true
	case "t":
		name = "tru"
	}
	for outcomes, known := range [...]string{
		"f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru",
	} {
		if name == known {
			return Relation(outcomes), true
		}
	}
	return 0, false
}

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
