package merge

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func withFrames(count int) string {
	return `{"version":1,"type":"report","id":"a","count":1,"kind":"leak","text":"[,\"[,","stack":[{}` + strings.Repeat(",{}", count-1) + "]}"
}

func TestLimitsOnFrames(t *testing.T) {
	read := func(text string) error {
		_, err := Read("a.json", strings.NewReader(text), func(string) {})
		return err
	}
	assert.NoError(t, read(withFrames(maxRecordItems)))
	assert.EqualError(t, read(withFrames(1)+"\n"+withFrames(5_000_000)),
		"a.json:2: too many frames and other list items in a record; the limits are 100000 a record and 4000000 a file")
	assert.ErrorContains(t, read("["+withFrames(maxRecordItems+1)+"]"), "in a record")
	assert.ErrorContains(t, read("["+strings.Repeat("0,", maxFileItems)+"0]"), "in a file")
	assert.ErrorContains(t, read(strings.Repeat("[", 1<<20)), "not valid JSON")

	nearlyFull := decoder{items: maxFileItems - 10}
	_, _, err := nearlyFull.decode([]byte(withFrames(10)))
	require.NoError(t, err)
	_, _, err = nearlyFull.decode([]byte(withFrames(1)))
	assert.ErrorContains(t, err, "in a file")
}

func TestALineThatIsCutShortAnywhereHidesNoOther(t *testing.T) {
	line := withFrames(3)
	for cut := 2; cut < len(line); cut++ {
		var warnings []string
		records, err := Read("a.json", strings.NewReader(line[:cut]+"\n"+line+"\n"+line[:cut]), func(w string) { warnings = append(warnings, w[:9]) })
		require.NoError(t, err, line[:cut])
		require.Len(t, records, 1, line[:cut])
		require.Equal(t, []string{"a.json:1:", "a.json:3:"}, warnings)
	}
}

func FuzzMeasureEndsWhereJSONDoes(f *testing.F) {
	f.Add(withFrames(2) + " {}")
	f.Add(`["\\", "\"]", {"a": [[]]}]]`)
	f.Fuzz(func(t *testing.T, text string) {
		if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") || strings.Contains(text, "\n"+string(lineStart)) {
			return
		}
		size, _ := measure([]byte(text), maxRecordItems)
		if decoder := json.NewDecoder(strings.NewReader(text)); decoder.Decode(new(json.RawMessage)) == nil {
			require.EqualValues(t, decoder.InputOffset(), size)
		}
	})
}
