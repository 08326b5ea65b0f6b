package main

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/interposer"
)

func TestHeadersAreCurrent(t *testing.T) {
	files, err := headers("..")
	require.NoError(t, err)
	for name, want := range files {
		committed, err := os.ReadFile(filepath.Join("..", name))
		require.NoError(t, err)
		assert.Equal(t, want, string(committed), "%s: run go generate ./cbridge", name)
	}
}

func TestDeclarations(t *testing.T) {
	for want, value := range map[string]any{
		"uint32_t x[2][3]":         [2][3]uint32{},
		"struct hsasan_range x[4]": [4][2]interposer.Address{},
		"struct hsasan_call *x":    (*interposer.Call)(nil),
		"uintptr_t *x[2]":          [2]*uintptr{},
	} {
		declaration, err := declare(reflect.TypeOf(value), "x")
		require.NoError(t, err)
		assert.Equal(t, want, declaration)
	}
	for _, value := range []any{"", []byte{}, 0, struct{}{}, new([2]byte)} {
		_, err := declare(reflect.TypeOf(value), "x")
		assert.Error(t, err, "%T", value)
	}
}

func TestSnakeCase(t *testing.T) {
	for name, want := range map[string]string{"PCs": "pcs", "StackDepth": "stack_depth", "HIPLaunches": "hip_launches", "SpaceMB": "space_mb"} {
		assert.Equal(t, want, snakeCase(name))
	}
}
