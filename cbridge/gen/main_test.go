package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/interposer"
)

func TestHeaderIsCurrent(t *testing.T) {
	committed, err := os.ReadFile("../zz_hooks.h")
	require.NoError(t, err)
	require.Equal(t, string(header(interposer.Hooks())), string(committed), "run go generate ./cbridge")
}
