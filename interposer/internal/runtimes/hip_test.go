package runtimes

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSwitchesAreReadAsHIPDoes(t *testing.T) {
	for value, off := range map[string]bool{
		"": false, "1": false, "true": false, " 1": false, "01": false, "-2": false, "1\r": false,
		"0": true, "00": true, "false": true, "off": true, "TRUE": true, " ": true, "0x1": true,
	} {
		assert.Equal(t, off, IsOff(value), "%q", value)
	}
}
