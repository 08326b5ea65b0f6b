package verdict

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/kernelfilter"
	"github.com/hsasan/hsasan/interposer/options"
)

func TestTheCommandKeepsWhatBearsOnTheBug(t *testing.T) {
	for settings, command := range map[string]string{
		"":                           `--precheck=all --kernels='^k$'`,
		"json=a:redzone=512":         `--precheck=all --kernels='^k$' --redzone=512`,
		"precheck=all:kernels=other": `--precheck=all --kernels='^k$'`,
		"precheck=all:kernels=^k$":   `--device=mock`,
	} {
		o := options.Default()
		require.NoError(t, o.Parse(settings))
		assert.Equal(t, "hsasan run "+command+` -- ./app 'it'\''s' ''`, commandToFind(o, []string{"k(int*)", "k(float*)"}, []string{"./app", "it's", ""}))
	}
}

func TestThePatternsSelectTheirKernels(t *testing.T) {
	names := []string{"plain", "ns::k(int*, long)", "void ns::t<a<1, 2>, (b)3>(int*)", "(anonymous namespace)::k(int, int)"}
	list := ""
	for _, name := range names {
		list += patternFor(name) + ","
	}
	for _, name := range names {
		assert.True(t, kernelfilter.Parse(list).Selects(name), "%s in %s", name, list)
	}
	assert.False(t, kernelfilter.Parse(list).Selects("void ns::tt<int>()"))
}
