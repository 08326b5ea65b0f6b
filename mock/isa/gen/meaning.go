package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/internal/op"
)

// meanings is the content of operations.txt.
type meanings struct {
	byMnemonic map[string]string // the operation and its traits
	used       map[string]bool
}

func parseMeanings(text string) (*meanings, error) {
	m := &meanings{map[string]string{}, map[string]bool{}}
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		meaning := words[:1:1]
		for _, word := range words[1:] {
			if trait, ok := strings.CutPrefix(word, "+"); ok {
				if op.TraitNamed(trait) == 0 {
					return nil, fmt.Errorf("%s has the unknown trait %s", words[0], word)
				}
				meaning = append(meaning, word)
				continue
			}
			for _, mnemonic := range expand(word) {
				if m.byMnemonic[mnemonic] != "" {
					return nil, fmt.Errorf("%s is listed twice", mnemonic)
				}
				m.byMnemonic[mnemonic] = strings.Join(meaning, " ")
			}
		}
	}
	return m, nil
}

// expand multiplies out the braces in a word, as a shell does.
func expand(word string) []string {
	before, rest, ok := strings.Cut(word, "{")
	if !ok {
		return []string{word}
	}
	choices, after, _ := strings.Cut(rest, "}")
	var words []string
	for choice := range strings.SplitSeq(choices, ",") {
		words = append(words, expand(before+choice+after)...)
	}
	return words
}

// of returns the meaning column of a mnemonic's rows.
func (m *meanings) of(name string) string {
	if meaning := m.byMnemonic[name]; meaning != "" {
		m.used[name] = true
		return meaning
	}
	for _, rule := range []func(string) string{comparisonMeaning, memoryMeaning, matrixMeaning, conversionMeaning} {
		if meaning := rule(name); meaning != "" {
			return meaning
		}
	}
	return "Unknown"
}

// unused lists the mnemonics that no architecture has, which are probably misspelt.
func (m *meanings) unused() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.byMnemonic)), func(name string) bool { return m.used[name] })
}

var comparisonName = regexp.MustCompile(`^([sv])_cmp([xk]?)_([a-z]+)_([iuf])(?:16|32|64)$`)

// comparisonMeaning numbers a relation by the outcomes for which it holds: less 1, equal 2, greater 4 and unordered 8.
func comparisonMeaning(name string) string {
	match := comparisonName.FindStringSubmatch(name)
	if match == nil {
		return ""
	}
	relation := match[3]
	if synonym := map[string]string{"ne": "lg", "t": "tru"}[relation]; synonym != "" {
		relation = synonym
	}
	outcomes := slices.Index(strings.Fields("f lt eq le gt lg ge o u nge nlg ngt nle neq nlt tru"), relation)
	if outcomes < 0 {
		return ""
	}
	traits := map[string]string{"s": " +writesscc", "sk": " +writesscc +keepsdst", "vx": " +writesexec"}[match[1]+match[2]]
	return fmt.Sprintf("Compare%s +holds=%d", traits, outcomes)
}

var scaledConversionName = regexp.MustCompile(`^v_cvt_scalef32_(sr_)?(pk_|pk32_|2xpk16_)?([a-z]+\d+)_([a-z]+\d+)$`)

func conversionMeaning(name string) string {
	match := scaledConversionName.FindStringSubmatch(name)
	if match == nil {
		return ""
	}
	count := map[string]int{"": 1, "pk_": 2, "pk32_": 32, "2xpk16_": 32}[match[2]]
	return fmt.Sprintf("CvtScaled +converts=%s,%s,%d", match[3], match[4], count) + strings.TrimSpace(word(match[1] != "", ",stochastic"))
}
