package hsa

import (
	"sync"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
)

// lifecycle counts hsa_init against hsa_shut_down, for a runtime that did not load us as a tool.
type lifecycle struct {
	sync.Mutex
	references int
	firstInit  sync.Once
}

type onLoadArgs struct {
	Table call.Pointer[hsabind.APITable]
}

// onLoad is called by ROCr late in the first hsa_init. Its exports dispatch through the table, so
// with our entries in it we also see the callers that use dlsym.
func (f *Frontend) onLoad(_ call.Call, a *onLoadArgs) (accepted uint32) {
	table, shared := a.Table.Get(), f.core.Shared
	slots, err := table.Slots()
	if err != nil {
		f.core.Verdict.NoticeOnce("this HSA runtime is not one that hsasan knows: %v. Calls made through dlsym go unchecked, "+
			"and kernels are not tracked.", err)
	}
	saved := map[string]hsabind.Func{}
	for name, slot := range slots {
		saved[name] = *slot
	}
	rt := runtimes.Inspect(f.Bind(saved))
	rt.AsTool, rt.Intercepts, rt.Throttles = true, err == nil, err == nil && !table.InterceptKeepsOrder()
	f.load(rt)
	for id, hook := range f.core.Table.Hooks {
		if slot := slots[hook.Name]; slot != nil && *slot != 0 {
			shared.Saved[id], *slot = *slot, shared.Entries[id]
		}
	}
	return 1
}

func (f *Frontend) load(rt *runtimes.Loaded) {
	for id, hook := range f.core.Table.Hooks {
		if hook.Library == call.LibraryHSA && hook.Handle != nil {
			f.core.Table.Redirect(call.ID(id), rt.Real(hook.Name))
		}
	}
	// All instrumented code is built for xnack+.
	if !rt.XNACK && len(rt.GPUs) > 0 && f.core.Getenv("HSA_XNACK") == "1" {
		f.core.Verdict.NoticeOnce("HSA_XNACK=1, but this GPU (%s) or its kernel driver cannot turn XNACK on, so code built for xnack+ "+
			"will not load. Build without xnack+ and -fsanitize=address, or use device=mock.", rt.Archs[0])
	}
	if !rt.Intercepts {
		f.core.Observers.Untracked()
	}
	rt.OnSystemEvent(f.core.Table.Entry("system_event"))
	f.core.HSA.Store(rt)
}

// onUnload is called by ROCr early in the last hsa_shut_down, after which it resets its table.
func (f *Frontend) onUnload(c call.Call, _ *call.None) {
	f.unload(c)
	for id, hook := range f.core.Table.Hooks {
		if hook.Library == call.LibraryHSA {
			f.core.Shared.Saved[id] = 0
		}
	}
}

func (f *Frontend) unload(c call.Call) {
	f.core.Unload(c)
	for id := range f.core.Table.Hooks {
		f.core.Table.Redirect(call.ID(id), 0)
	}
	f.handlers.clear()
	f.slabs.clear()
	f.untracked.Clear()
}

// forwardInit lets the first hsa_init run alone. Under ROCr 6.4, one that races with it can succeed before the runtime has loaded.
func (l *lifecycle) forwardInit(c call.Call) (status hsabind.Status) {
	isFirst := false
	if l.firstInit.Do(func() { isFirst, status = true, c.ForwardHSA() }); isFirst {
		return status
	}
	return c.ForwardHSA()
}

func (f *Frontend) initialise(c call.Call, _ *call.None) hsabind.Status {
	status := f.lifecycle.forwardInit(c)
	if status != hsabind.Success {
		f.core.Verdict.NoticeOnce("hsa_init failed with status %#x; \"hsasan doctor\" may say why.", uint32(status))
		return status
	}
	f.lifecycle.Lock()
	defer f.lifecycle.Unlock()
	if f.core.HSA.Load() == nil && f.core.Shared.Runtime != 0 {
		f.core.Verdict.NoticeOnce("the HSA runtime did not load hsasan as a tool. Calls made through dlsym go unchecked, " +
			"and kernels are not tracked.")
		f.load(runtimes.Inspect(f.Bind(nil)))
		f.lifecycle.references = 0
	}
	f.lifecycle.references++
	return status
}

func (f *Frontend) shutDown(c call.Call, _ *call.None) hsabind.Status {
	f.lifecycle.Lock()
	f.lifecycle.references--
	if rt := f.core.HSA.Load(); rt != nil && !rt.AsTool && f.lifecycle.references == 0 {
		f.unload(c)
	}
	f.lifecycle.Unlock()
	return c.ForwardHSA()
}
