package canary

import (
	"slices"

	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// uses is the finished kernels that were given a buffer, by how much of its canary has been seen whole since.
// It lasts while the buffer is armed, so that a launch and its wait allocate nothing here.
type uses struct {
	ref        heap.Ref
	touched    launches // none
	unreleased launches // some, but their writes may still have been in the GPU's cache
	cleared    launches // the part next to the buffer
	rank       int      // its index in table.due plus 1, or 0
}

type launches []work.Launch

func (l *launches) add(added ...work.Launch) {
	for _, one := range added {
		*l = work.AddLaunch(*l, one)
	}
}

func (l *launches) moveTo(other *launches) {
	other.add(*l...)
	*l = (*l)[:0]
}

// mayShowDamage reports whether a look at the canary can find what the last one could not.
func (u *uses) mayShowDamage() bool {
	return len(u.touched) > 0 || slices.ContainsFunc(u.unreleased, func(l work.Launch) bool { return l.Visible() })
}

func (t *table) usesOf(ref heap.Ref) *uses {
	u := t.uses[ref]
	if u == nil {
		if t.uses == nil {
			t.uses = map[heap.Ref]*uses{}
		}
		u = &uses{ref: ref}
		t.uses[ref] = u
	}
	return u
}

func (t *table) dropUses(ref heap.Ref) {
	if u := t.uses[ref]; u != nil {
		u.touched, u.unreleased = nil, nil
		t.relist(u)
		delete(t.uses, ref)
	}
}

// relist follows a change to the lists.
func (t *table) relist(u *uses) {
	switch isDue := len(u.touched)+len(u.unreleased) > 0; {
	case isDue && u.rank == 0:
		t.due = append(t.due, u)
		u.rank = len(t.due)
	case !isDue && u.rank != 0:
		last := t.due[len(t.due)-1]
		t.due[u.rank-1], last.rank = last, u.rank
		t.due, u.rank = slices.Delete(t.due, len(t.due)-1, len(t.due)), 0
	}
}
