package kernelfilter

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSelects(t *testing.T) {
	const kernel = "void ns::scan<int, 4>(int*, int)"
	for text, want := range map[string]bool{
		"": true, " , ": true, "scan": true, "sort, scan": true, "scan<int, 4>$": true, "sort,^void ns::*(int*, int)$": true,
		"sort": false, "sort,": false, "^scan": false, "scan<int, 8>": false, "sort<float, 4>": false,
	} {
		assert.Equal(t, want, Parse(text).Selects(kernel), text)
	}
}
