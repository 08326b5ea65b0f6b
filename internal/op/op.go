// Package op names what instructions do, apart from how an architecture spells and encodes them.
//
// operations.txt gives each mnemonic its Code and Traits, and the opcode tables are generated with them.
// An operation's types come from the instruction's operands, so one Code serves every width.
package op

import "slices"

//go:generate go run ./gen

// Code is a canonical operation.
type Code uint16

// Unknown is the Code of an opcode that has no meaning here, and so cannot run.
const Unknown Code = 0

func (c Code) String() string { return codeNames[c] }

// Named is the reverse of Code.String.
func Named(name string) (Code, bool) {
	i, ok := slices.BinarySearch(codeNames[1:], name)
	if !ok {
		return Unknown, name == codeNames[Unknown]
	}
	return Code(1 + i), true
}

// Traits is a set of facts about an opcode that its operands do not show.
type Traits uint32

// The traits. operations.txt spells them in lower case, after a plus.
const (
	ReadsDst Traits = 1 << iota // the destination is a source too
	KeepsDst                    // it is only a source
	ReadsSCC                    // the scalar condition code
	WritesSCC
	ReadsVCC  // though no operand names it
	ReadsExec // as a value; all vector instructions obey it
	WritesExec
	SavesExec // it combines its source with EXEC, whose old value is its result
	ReadsM0
	WritesM0
	ReadsAny // it may read any scalar register: a call, a return or an indexed move
	Copies   // it moves bits and does not compute with them
	Packed   // it works on two halves, or on the two registers of a pair
	Mixed    // each source is a half or a single, as op_sel_hi says
	HighHalf // a mixed result, or a scalar source, is in the upper half
	// ChoosesSigns takes each factor as signed if its bit of neg_lo is set.
	ChoosesSigns
	// LiteralFactor multiplies by the literal, which is the third source, and adds the second.
	LiteralFactor
	Jumps  // it may go somewhere other than to the next instruction
	Leaves // it never goes to the next instruction
)

var traitNames = []string{
	"readsdst", "keepsdst", "readsscc", "writesscc", "readsvcc", "readsexec", "writesexec", "savesexec", "readsm0", "writesm0",
	"readsany", "copies", "packed", "mixed", "highhalf", "choosessigns", "literalfactor", "jumps", "leaves",
}

// TraitNamed returns the trait with a name, or none.
func TraitNamed(name string) Traits {
	if i := slices.Index(traitNames, name); i >= 0 {
		return 1 << i
	}
	return 0
}

// Any reports whether the sets have a trait in common.
func (t Traits) Any(of Traits) bool { return t&of != 0 }
