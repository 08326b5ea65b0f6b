// Package hostview lists the host memory that is mapped a second time. The mock uses that view,
// so that the program's own mapping can be protected while a GPU works on it.
package hostview

import (
	"math"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// View is a range of the program's addresses, and what to add to them to get the second mapping's.
type View struct{ Start, End, Shift uintptr }

var (
	changing sync.Mutex
	views    atomic.Pointer[[]View] // in order; replaced, never changed
	epoch    atomic.Uint64
)

// Epoch changes whenever an answer of Around may have.
func Epoch() uint64 { return epoch.Load() }

// Add lists a view.
func Add(v View) {
	change(func(all []View) []View { return slices.Insert(all, search(all, v.Start), v) })
}

// Remove drops the view that starts at an address.
func Remove(start uintptr) {
	change(func(all []View) []View { return slices.DeleteFunc(all, func(v View) bool { return v.Start == start }) })
}

func change(edit func([]View) []View) {
	changing.Lock()
	defer changing.Unlock()
	views.Store(new(edit(slices.Clone(list()))))
	epoch.Add(1)
}

func list() []View {
	if all := views.Load(); all != nil {
		return *all
	}
	return nil
}

func search(all []View, a uintptr) int {
	return sort.Search(len(all), func(i int) bool { return all[i].End > a })
}

// Around returns the view at an address, or else the addresses between its neighbours, with no shift.
func Around(a uintptr) View {
	all, gap := list(), View{End: math.MaxUint64}
	i := search(all, a)
	if i < len(all) {
		if all[i].Start <= a {
			return all[i]
		}
		gap.End = all[i].Start
	}
	if i > 0 {
		gap.Start = all[i-1].End
	}
	return gap
}
