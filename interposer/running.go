package interposer

import (
	"time"

	"github.com/hsasan/hsasan/internal/survey"
	"github.com/hsasan/hsasan/interposer/internal/check/hang"
	"github.com/hsasan/hsasan/interposer/internal/check/kernelmalloc"
	"github.com/hsasan/hsasan/interposer/internal/check/trap"
	"github.com/hsasan/hsasan/mock/compute"
)

// RunningKernel is one that a device is running under a KernelChecker.
type RunningKernel struct {
	Checker  *KernelChecker
	Started  time.Time
	Finished uint64 // workgroups
	Survey   func() []survey.Wave
}

// WatchKernels starts to look out for kernels that hang. Running is nil for a device that does not show them.
// It returns a function that prints where they are, after a reason, and reports whether any is running.
func (s *Sanitizer) WatchKernels(running func() []RunningKernel) (show func(reason string) bool) {
	if running == nil {
		return hang.Start(s.core, nil).Show
	}
	return hang.Start(s.core, func() (kernels []hang.Kernel) {
		for _, k := range running() {
			d := k.Checker.dispatch
			kernels = append(kernels, hang.Kernel{
				Dispatch: d, Started: k.Started, Finished: k.Finished, Survey: k.Survey,
				Reported: k.Checker.reported.Load() || d.ReportedItself.Load() && s.core.Verdict.Sink.Reported(),
			})
		}
		return kernels
	}).Show
}

// Trapped explains a trap, such as a failed assert's.
func (k *KernelChecker) Trapped(site Site) { trap.At(k.core, k.dispatch, site.event()) }

// Heap returns what follows the kernel's calls of malloc and free, or nil. It is for a device that runs every kernel.
func (k *KernelChecker) Heap() *compute.Heap { return kernelmalloc.For(k.core, k.dispatch) }
