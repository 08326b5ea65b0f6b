package interposer

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARuntimeThatGoesAroundTheMockEndsTheRun(t *testing.T) {
	var statuses []int
	p := start(t, "", exact, func(p *Process) { p.Exit = func(status int) { statuses = append(statuses, status) } })
	for _, calls := range []uint64{1, 0} {
		p.DriverCalls = func() uint64 { return calls }
		p.from(0).call("hsa_executable_freeze", 1)
	}
	assert.Equal(t, []int{ExitUnsupported}, statuses)
	assert.Contains(t, p.log(), "run with device=real")
}
