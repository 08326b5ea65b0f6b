package suppress

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/hsasan/hsasan/internal/pattern"
)

func parse(text string) (List, error) {
	return Parse("known.supp", strings.NewReader(text), []string{"double-free", "leak", overlapKind})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("double-free:ns::größe\r\n")
	require.NoError(t, err)
	for _, text := range []string{
		"double-free:ns::größe",
		"\ufeffdouble-free:ns::größe$\r\n",
		"# known\r\rdouble-free:ns::größe\r",
		"\n\n \t Double_Free :\u00a0ns::größe \t# until the next release\n",
		`double-free: "ns::größe"`,
		utf16,
	} {
		list, err := parse(text)
		require.NoError(t, err, "%q", text)
		assert.NotNil(t, list.Match(Subject{Kind: "double-free", Functions: []string{"ns::größe"}}), "%q", text)
		assert.Nil(t, list.Match(Subject{Kind: "double-free", Functions: []string{"ns::other"}}), "%q", text)
	}
}

func TestOverlapKinds(t *testing.T) {
	for line, want := range map[string]bool{
		"param-overlap:*": true, "*-param-overlap:*": true, "hipMemcpy-param-overlap:*": true, "hip*-param-overlap:*": true,
		"hsa_memory_copy-param-overlap:*": false,
	} {
		list, err := parse(line)
		require.NoError(t, err)
		assert.Equal(t, want, list.Match(Subject{Kind: "hipMemcpy-param-overlap"}) != nil, line)
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"# one\r\n\r\nleek:f\r\n":              `known.supp:3: unknown type "leek"; the nearest is leak`,
		"leak:f\njust_a_name":                  "known.supp:2: want type:pattern",
		"leak: # nothing":                      "known.supp:1: the pattern is empty",
		"leak(reads):f":                        "bad condition \"reads\"",
		"leak(owner=a::b):f":                   "no colon in the conditions",
		"leak(past=8):f":                       "past=N needs read",
		"leak(read,past=17):f":                 "from 1 to 16 bytes",
		"kind:double-fre":                      "the nearest is double-free",
		"leak:" + strings.Repeat("*a", 1<<13):  "known.supp:1: longer than the limit",
		strings.Repeat("leak:name\n", 200_000): "larger than the limit of 1 MiB",
	} {
		_, err := parse(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestPatternsMatchAsTheirRegularExpressions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`\^?[aé*?]{1,7}\$?`).Draw(t, "pattern")
		name := rapid.StringMatching(`[aé*]{0,9}`).Draw(t, "name")
		expression := regexp.MustCompile(strings.NewReplacer("*", ".*", "?", ".").Replace(text))
		require.Equal(t, expression.MatchString(name), pattern.Compile(text).Matches(name))
	})
}

func FuzzParse(f *testing.F) {
	f.Add("\ufeff# note\r\nleak:^a*b?$\nkernel(read, past=4, owner=x):k # why", "axbc")
	f.Fuzz(func(t *testing.T, text, name string) {
		list, err := parse(text)
		if err != nil {
			require.ErrorContains(t, err, "known.supp")
		}
		if rule := list.Match(Subject{Kind: "leak", Functions: []string{name}}); rule != nil {
			require.Contains(t, rule.Text, ":")
		}
	})
}
