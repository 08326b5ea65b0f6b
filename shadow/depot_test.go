package shadow

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDepotStoresEachStackOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	var d Depot
	stacks := map[StackID][]uintptr{}
	for range 20000 {
		stack := make([]uintptr, 1+random.IntN(30))
		for i := range stack {
			stack[i] = uintptr(random.IntN(4))
		}
		stacks[d.Put(stack)] = stack
	}
	for id, stack := range stacks {
		require.Equal(t, stack, d.Get(id))
		require.Equal(t, id, d.Put(stack))
	}
	require.Zero(t, d.Put(nil))
	require.Empty(t, d.Get(0))
}
