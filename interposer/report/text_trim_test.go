package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTextLeavesOutTheRuntimesInnerFrames(t *testing.T) {
	printed := func(frames string) (numbers []int) {
		var stack Stack
		for _, owner := range frames {
			stack = append(stack, Frame{Module: map[rune]string{'h': "/lib/libamdhip64.so.7", 'c': "/lib/libc.so.6", 'u': "/app"}[owner]})
		}
		for n := range stack {
			if stack.isPrinted(n) {
				numbers = append(numbers, n)
			}
		}
		return numbers
	}
	assert.Equal(t, []int{0, 3, 4, 5}, printed("hhhhuucc"))
	assert.Equal(t, []int{0, 1, 3, 4}, printed("uhhhuc"), "a callback")
	assert.Equal(t, []int{0, 1, 2}, printed("hhc"), "there is nothing else to show")
}

func TestLongNamesLoseTheirInnermostArguments(t *testing.T) {
	policy := "ns::policy<" + strings.Repeat("ns::tag<int>, ", 20) + "void>"
	name := "void (anonymous namespace)::run<ns::loop<" + policy + ", 4>, less<&T::operator< >>(ns::view<float>, int)"
	assert.Equal(t, strings.Replace(name, policy, "ns::policy<...>", 1), shorten(name))
	assert.Equal(t, "saxpy(float*)", shorten("saxpy(float*)"))
	assert.Len(t, shorten("Cijk_"+strings.Repeat("MT64_", 100)), maxNameBytes+len("..."))
}
