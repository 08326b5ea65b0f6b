package alu

import (
	"strings"

	"github.com/hsasan/hsasan/mock/isa"
)

// These are kept for callers outside this module. Nothing here goes by mnemonics.

// Regularize is Forms, with each form's Stem.
//
// Deprecated: use Forms.
func Regularize(in *isa.Inst) []Vector {
	forms := Forms(in)
	for i := range forms {
		if forms[i].Stem = Stem(in.Name); in.IsMix() {
			forms[i].Stem = forms[i].Stem[:len("fma_mix")]
		}
	}
	return forms
}

// Stem returns a mnemonic without its family prefix and type suffixes: v_pk_add_f16 and s_add_u32 are both "add".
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
