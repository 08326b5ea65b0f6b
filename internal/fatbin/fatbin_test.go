package fatbin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/cabi"
)

const wrapperAt, bundleAt = 0x1000, 0x2000

func inspect(magic, version uint32, bundle []byte) Flaw {
	wrapper := le.AppendUint64(le.AppendUint32(le.AppendUint32(nil, magic), version), bundleAt)
	return Inspect(func(address uint64) []byte { return map[uint64][]byte{wrapperAt: wrapper, bundleAt: bundle}[address] }, wrapperAt)
}

// padded is 128 bytes that start so.
func padded(magic string, words ...uint64) []byte {
	data := []byte(magic)
	for _, word := range words {
		data = le.AppendUint64(data, word)
	}
	return append(data, make([]byte, 128-len(data))...)
}

func TestBundles(t *testing.T) {
	const version3 = compressedMagic + "\x03\x00\x01\x00"
	for want, bundles := range map[string][][]byte{
		"^$":              {padded(bundleMagic, 1, 100, 28, 72), padded(bundleMagic, 1, 1<<40, 0, 0), padded(version3, 128), padded("\x7fELF")},
		"not readable":    {nil, []byte(bundleMagic)},
		"magic string":    {padded("something else")},
		"impossible":      {padded(bundleMagic, 1<<40)},
		"its table runs":  {padded(bundleMagic, 1, 0, 0, 73), padded(bundleMagic, 5), padded(bundleMagic, 1, 0, 0, 1<<64-1)},
		"a code object":   {padded(bundleMagic, 1, 100, 29, 0), padded(bundleMagic, 1, 1<<64-1, 2, 0)},
		"compressed data": {padded(version3, 129), padded(compressedMagic+"\x02\x00\x01\x00", 129)},
	} {
		for _, bundle := range bundles {
			assert.Regexp(t, want, inspect(cabi.WrapperMagic, 1, bundle).Text, "%q", bundle)
		}
	}
}

func TestWrappers(t *testing.T) {
	assert.Equal(t, Flaw{cabi.BadWrapper, wrapperAt, "it has version 9, not 1"}, inspect(cabi.WrapperMagic, 9, nil))
	assert.Equal(t, Flaw{cabi.BadBundle, bundleAt, "it is not readable"}, inspect(cabi.WrapperMagic, 1, nil))
	assert.Contains(t, inspect(cudaMagic, 1, nil).Text, "CUDA's")
	assert.Equal(t, "its magic is 0x7, not HIP's 0x48495046", inspect(7, 1, nil).Text)
}

func FuzzInspect(f *testing.F) {
	f.Add(padded(bundleMagic, 1, 100, 28, 72))
	f.Fuzz(func(t *testing.T, bundle []byte) {
		flaw := inspect(cabi.WrapperMagic, 1, bundle)
		require.Equal(t, flaw.Text == "", flaw.Problem == cabi.NoProblem)
	})
}
