package race

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hsasan/hsasan/internal/gpuevent"
)

func TestRepeatedLoadsAreLoggedForTheLowestWorkgroupsInAnyOrder(t *testing.T) {
	var repeat repeatedLoad
	var logged []uint64
	for _, group := range []uint64{2, 4, 5, 3, 4, 0, 3, 1, 2} {
		if !repeat.isKnown(footprint{Pattern: gpuevent.OneAddress, Base: 64, Active: 1}, group) {
			logged = append(logged, group)
		}
	}
	assert.Equal(t, []uint64{2, 4, 3, 0, 1}, logged)
}
