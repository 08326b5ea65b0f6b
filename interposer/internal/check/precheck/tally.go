package precheck

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/options"
)

// tally counts how much of a run was checked. It is safe for concurrent use.
type tally struct {
	untracked atomic.Bool

	mu                   sync.Mutex
	kernels              map[string]bool // whether a launch of each was checked
	launches, workgroups fraction
	doubts               []doubted // in the order in which they first came up
}

type fraction struct{ checked, all uint64 }

// doubted is the launches that were inconclusive for one reason.
type doubted struct {
	why      doubt
	first    *code.Kernel
	launches uint64
}

func symbolOf(d *work.Dispatch) string {
	if d.Kernel == nil {
		return ""
	}
	return d.Kernel.Name
}

func (t *tally) launched(d *work.Dispatch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kernels == nil {
		t.kernels = map[string]bool{}
	}
	if _, known := t.kernels[symbolOf(d)]; !known {
		t.kernels[symbolOf(d)] = false
	}
	t.launches.all++
	t.workgroups.all = mem.Add(t.workgroups.all, gridOf(d).count())
}

func (t *tally) gaveUp(d *work.Dispatch, why doubt) { t.ran(d, 0, why) }

func (t *tally) ran(d *work.Dispatch, workgroups uint64, why doubt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.workgroups.checked += workgroups
	if why == "" {
		t.launches.checked++
		t.kernels[symbolOf(d)] = true
		return
	}
	i := slices.IndexFunc(t.doubts, func(known doubted) bool { return known.why == why })
	if i < 0 {
		i, t.doubts = len(t.doubts), append(t.doubts, doubted{why: why, first: d.Kernel})
	}
	t.doubts[i].launches++
}

// describe is the notice that ends a run.
func (t *tally) describe(mode options.Precheck, took time.Duration) string {
	const mostReasons, longestName = 8, 100
	t.mu.Lock()
	defer t.mu.Unlock()
	kernels := fraction{all: uint64(len(t.kernels))}
	for _, checked := range t.kernels {
		if checked {
			kernels.checked++
		}
	}
	lines := []string{fmt.Sprintf("precheck=%s checked %s, %s and %s, in %.2f s.",
		mode, kernels.of("kernel", "kernels"), t.launches.of("launch", "launches"), t.workgroups.of("workgroup", "workgroups"), took.Seconds())}
	if t.workgroups.checked == 0 {
		lines[0] += " No access of any kernel was checked."
	}
	for _, d := range t.doubts[:min(len(t.doubts), mostReasons)] {
		name := d.first.DisplayName()
		if len(name) > longestName {
			name = strings.ToValidUTF8(name[:longestName], "") + "..."
		}
		lines = append(lines, fmt.Sprintf("  %d inconclusive, as %s: %s", d.launches, d.why, name))
	}
	if more := len(t.doubts) - mostReasons; more > 0 {
		lines = append(lines, fmt.Sprintf("  Others were inconclusive for %d more reasons.", more))
	}
	if t.untracked.Load() {
		lines = append(lines, "  Cooperative launches, and others on queues that are not intercepted, are neither checked nor counted.")
	}
	return strings.Join(lines, "\n")
}

func (f fraction) of(one, many string) string {
	if f.all == 1 {
		many = one
	}
	return fmt.Sprintf("%d of %d %s", f.checked, f.all, many)
}
