package spin

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const base, submitter = 0x1000, 0x1100

func codeOf(machine []byte) Code {
	return Code{
		Read: func(at uintptr, most int) []byte {
			rest := machine[min(uint(at-base), uint(len(machine))):]
			return rest[:min(most, len(rest))]
		},
		Submits: func(function uintptr) bool { return function == submitter },
	}
}

func assemble(t *testing.T, text string) Code {
	t.Helper()
	machine, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(t, err)
	return codeOf(machine)
}

func TestPolls(t *testing.T) {
	for name, c := range map[string]struct {
		code  string
		polls bool
	}{
		"cmp [rbx],0; je back":                   {"833b00 74fb c3", true},
		"a loop that sleeps":                     {"833b00 7507 e8f6010000 ebf4 c3", true},
		"a loop that submits":                    {"833b00 7507 e8f6000000 ebf4 c3", false},
		"a first trip that is peeled off":        {"833f00 7505 833b00 74fb c3", true},
		"one test":                               {"833b00 7401 90 c3", false},
		"a sum over an array":                    {"0303 4883c304 4839cb 75f5 c3", false},
		"one load, and then a loop on the stack": {"8b03 833c2400 74fa c3", false},
	} {
		require.Equal(t, c.polls, assemble(t, c.code).Polls([]uintptr{base}), name)
	}
	wrapped := assemble(t, "8b07 c3"+"e8f8ffffff 85c0 74f7 c3")
	require.True(t, wrapped.Polls([]uintptr{base, base + 8}))
	require.False(t, wrapped.Polls([]uintptr{base}))
}

func TestDescribe(t *testing.T) {
	require.Equal(t, Access{Size: 4, Atomic: true}, assemble(t, "f0ff03").Describe(base))
	require.Equal(t, Access{Size: 8}, assemble(t, "488903").Describe(base))
}

func FuzzPolls(f *testing.F) {
	f.Add([]byte{0x83, 0x3b, 0, 0x74, 0xfb, 0xe8, 0, 0, 0, 0, 0xc5})
	f.Fuzz(func(_ *testing.T, machine []byte) {
		codeOf(machine).Polls([]uintptr{base, base + 5})
		codeOf(machine).Describe(base)
	})
}
