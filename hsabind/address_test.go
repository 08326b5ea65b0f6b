package hsabind

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTrySurvivesEveryBadAddress(t *testing.T) {
	var read byte
	for _, address := range []Address{0, 24, PageSize, 1 << 63} {
		assert.False(t, Try(func() { read += *At[byte](address) }), "%#x", address)
	}
	assert.Panics(t, func() { Try(func() { _ = make([]byte, read)[1] }) }, "a mistake of ours is no fault")
}
