// Package hsa is the front end for HSA. hooks.go lists its calls, and each family of them has a file.
package hsa

import (
	"slices"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/mlock"
)

// Frontend handles the calls of HSA, and the runtime's callbacks.
type Frontend struct {
	core    *core.Core
	mlocked *mlock.Cache
	// Bind finds the runtime's functions, given the entries of its table from before we replaced them.
	Bind func(saved map[string]hsabind.Func) *hsabind.Runtime

	lifecycle lifecycle
	handlers  handlers
	slabs     slabs
	untracked untrackedQueues

	errorCallbacks errorCallbacks
	accounting     accounting
}

// New returns a front end that waits for the runtime to be initialised.
func New(c *core.Core, mlocked *mlock.Cache) *Frontend {
	return &Frontend{core: c, mlocked: mlocked, Bind: func(saved map[string]hsabind.Func) *hsabind.Runtime {
		return hsabind.Bind(c.Shared.Runtime, saved)
	}}
}

// Hooks is the front end's rows of the table. A function of HSA also needs its slot in hsabind/table.go.
func (f *Frontend) Hooks() []call.Hook {
	functions := call.Of(call.LibraryHSA, f.memoryHooks(), f.copyHooks(), f.dispatchHooks(), f.signalHooks(), f.orderHooks(), []call.Hook{
		call.Query("hsa_init", f.initialise).With(call.BeforeInit),
		call.Query("hsa_shut_down", f.shutDown),
		call.Query("hsa_amd_register_system_event_handler", f.addEventHandler),
	})
	for i, hook := range functions {
		if hook.Handle != nil && !hook.Is(call.BeforeInit) {
			functions[i].Handle = f.onceLoaded(hook.Handle)
		}
	}
	return slices.Concat(functions, call.Of(call.LibraryNone, []call.Hook{
		call.Query("OnLoad", f.onLoad),
		call.Event("OnUnload", call.GateChecked, f.onUnload),
		call.Event("queue_packets", call.GatePackets, f.interceptPackets).With(call.Internal),
		call.Event("queue_error", call.GateQuery, f.queueError).With(call.Internal),
		call.Query("system_event", f.systemEvent).With(call.Internal),
	}))
}

// onceLoaded leaves it to the runtime to refuse a call that comes before hsa_init.
func (f *Frontend) onceLoaded(handle func(call.Call) uintptr) func(call.Call) uintptr {
	return func(c call.Call) uintptr {
		if f.core.HSA.Load() == nil {
			return c.Forward()
		}
		return handle(c)
	}
}

func (f *Frontend) memoryHooks() []call.Hook {
	return []call.Hook{
		call.Checked("hsa_amd_memory_pool_allocate", f.poolAllocate),
		call.Checked("hsa_memory_allocate", f.regionAllocate),
		call.Checked("hsa_amd_memory_pool_free", f.poolFree),
		call.Checked("hsa_memory_free", f.regionFree),

		call.Query("hsa_agent_get_info", f.agentInfo),
		call.Query("hsa_amd_agents_allow_access", f.allowAccess),
		call.Query("hsa_amd_pointer_info", f.pointerInfo),
		call.Query("hsa_amd_pointer_info_set_userdata", f.setUserData),
		call.Query("hsa_amd_register_deallocation_callback", f.addFreeCallback),
		call.Query("hsa_amd_deregister_deallocation_callback", f.removeFreeCallback),

		call.Query("hsa_amd_ipc_memory_create", f.ipcCreate),
		call.Checked("hsa_amd_ipc_memory_attach", f.ipcAttach),
		call.Checked("hsa_amd_ipc_memory_detach", f.ipcDetach),

		call.Checked("hsa_amd_vmem_address_reserve", f.reserve),
		call.Checked("hsa_amd_vmem_address_reserve_align", f.reserveAligned),
		call.Checked("hsa_amd_vmem_address_free", f.freeReservation),
		call.Checked("hsa_amd_vmem_map", f.vmemMap),
		call.Checked("hsa_amd_vmem_unmap", f.vmemUnmap),

		call.Checked("hsa_amd_memory_lock", f.lock),
		call.Checked("hsa_amd_memory_lock_to_pool", f.lockToPool),
		call.Checked("hsa_amd_memory_unlock", f.unlock),
	}
}

func (f *Frontend) copyHooks() []call.Hook {
	return []call.Hook{
		call.Checked("hsa_memory_copy", f.copyNow).With(call.PinsAsNeeded),
		call.Checked("hsa_amd_memory_async_copy", f.copyAsync),
		call.Checked("hsa_amd_memory_async_copy_on_engine", f.copyOnEngine),
		call.Checked("hsa_amd_memory_async_copy_rect", f.copyRect),
		call.Checked("hsa_amd_memory_async_batch_copy", f.copyBatch),
		call.Checked("hsa_amd_memory_fill", f.fill),
		call.Checked("hsa_amd_ais_file_read", f.readFile),
		call.Checked("hsa_amd_ais_file_write", f.writeFile),
	}
}

func (f *Frontend) dispatchHooks() []call.Hook {
	return []call.Hook{
		call.Checked("hsa_queue_create", f.createQueue),
		call.Checked("hsa_amd_queue_create", f.createQueues),
		call.Query("hsa_amd_counted_queue_acquire", f.acquireCountedQueue),
		call.Query("hsa_amd_profiling_set_profiler_enabled", f.profileQueue),
		call.Checked("hsa_queue_destroy", f.destroyQueue),

		{Name: "hsa_executable_load_agent_code_object", Gate: call.GateLaunch},
		call.Query("hsa_executable_freeze", f.freezeExecutable),
		call.Query("hsa_executable_destroy", f.destroyExecutable),
	}
}

func (f *Frontend) signalHooks() (hooks []call.Hook) {
	for _, name := range []string{"hsa_signal_wait_scacquire", "hsa_signal_wait_relaxed"} {
		wait := call.Event(name, call.GateWait, f.waited)
		wait.WaitState = 4
		hooks = append(hooks, wait.With(call.BeforeInit))
	}
	for _, name := range append(hsabind.SignalUpdates(), "hsa_signal_destroy", "hsa_signal_store_relaxed",
		"hsa_signal_store_screlease", "hsa_signal_silent_store_relaxed", "hsa_signal_silent_store_screlease") {
		hooks = append(hooks, call.Hook{Name: name, Gate: call.GateTouch})
	}
	return hooks
}
