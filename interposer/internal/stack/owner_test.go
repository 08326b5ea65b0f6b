package stack

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOwnersAreRememberedUntilALibraryIsUnloaded(t *testing.T) {
	module, questions := "libplugin.so", 0
	callers := Callers{ModuleAt: func(uintptr) string { questions++; return module }, Unloads: new(uint32)}
	assert.Equal(t, []Owner{Program, Program}, []Owner{callers.At(1), callers.At(1)})
	assert.Equal(t, 1, questions)
	module, *callers.Unloads = "libomptarget.so", 1
	assert.Equal(t, Offload, callers.At(1))
}
