package hsabind

import (
	"fmt"
	"unsafe"
)

// TableVersion is ApiTableVersion, from hsa_api_trace.h. Its minor number is the table's size.
type TableVersion struct{ Major, Size, Step, _ uint32 }

// APITable is the start of HsaApiTable, through which ROCr's exports dispatch.
type APITable struct {
	Version   TableVersion
	Core, AMD *TableVersion // each is followed by its function pointers
}

// coreSlots places functions in CoreApiTable, which has only ever grown at its end.
func coreSlots() map[string]int {
	slots := map[string]int{
		"hsa_agent_get_info":                    6,
		"hsa_queue_create":                      7,
		"hsa_queue_destroy":                     9,
		"hsa_memory_allocate":                   33,
		"hsa_memory_free":                       34,
		"hsa_memory_copy":                       35,
		"hsa_signal_destroy":                    38,
		"hsa_signal_load_relaxed":               39,
		"hsa_signal_load_scacquire":             40,
		"hsa_signal_store_relaxed":              41,
		"hsa_signal_store_screlease":            42,
		"hsa_signal_wait_relaxed":               43,
		"hsa_signal_wait_scacquire":             44,
		"hsa_executable_destroy":                84,
		"hsa_executable_freeze":                 86,
		"hsa_signal_silent_store_relaxed":       102,
		"hsa_signal_silent_store_screlease":     103,
		"hsa_signal_group_wait_any_scacquire":   106,
		"hsa_signal_group_wait_any_relaxed":     107,
		"hsa_executable_load_agent_code_object": 120,
	}
	for i, name := range SignalUpdates() {
		slots[name] = 45 + i
	}
	return slots
}

// SignalUpdates lists the read-modify-write functions on signals, in the core table's order.
func SignalUpdates() []string {
	var names []string
	for _, operation := range []string{"and", "or", "xor", "exchange", "add", "subtract", "cas"} {
		for _, order := range []string{"relaxed", "scacquire", "screlease", "scacq_screl"} {
			names = append(names, "hsa_signal_"+operation+"_"+order)
		}
	}
	return names
}

// amdSlots places functions in AmdExtTable. ROCm 5.6 put two into its middle.
func amdSlots(since56 bool) map[string]int {
	const inserted, firstInserted, firstAppended = 2, 16, 53
	slots := map[string]int{
		"hsa_amd_profiling_set_profiler_enabled":   2,
		"hsa_amd_signal_async_handler":             7,
		"hsa_amd_signal_wait_any":                  9,
		"hsa_amd_memory_pool_allocate":             13,
		"hsa_amd_memory_pool_free":                 14,
		"hsa_amd_memory_async_copy":                15,
		"hsa_amd_memory_async_copy_on_engine":      16,
		"hsa_amd_agents_allow_access":              19,
		"hsa_amd_memory_lock":                      22,
		"hsa_amd_memory_unlock":                    23,
		"hsa_amd_memory_fill":                      24,
		"hsa_amd_pointer_info":                     28,
		"hsa_amd_pointer_info_set_userdata":        29,
		"hsa_amd_ipc_memory_create":                30,
		"hsa_amd_ipc_memory_attach":                31,
		"hsa_amd_ipc_memory_detach":                32,
		"hsa_amd_register_system_event_handler":    36,
		"hsa_amd_queue_intercept_create":           37,
		"hsa_amd_queue_intercept_register":         38,
		"hsa_amd_memory_async_copy_rect":           40,
		"hsa_amd_memory_lock_to_pool":              42,
		"hsa_amd_register_deallocation_callback":   43,
		"hsa_amd_deregister_deallocation_callback": 44,
		"hsa_amd_signal_value_pointer":             45,
		"hsa_amd_vmem_address_reserve":             55,
		"hsa_amd_vmem_address_free":                56,
		"hsa_amd_vmem_map":                         59,
		"hsa_amd_vmem_unmap":                       60,
		"hsa_amd_vmem_address_reserve_align":       69,
		"hsa_amd_signal_wait_all":                  71,
		"hsa_amd_ais_file_write":                   74,
		"hsa_amd_ais_file_read":                    75,
		"hsa_amd_counted_queue_acquire":            76,
		"hsa_amd_memory_async_batch_copy":          78,
		"hsa_amd_queue_create":                     86,
	}
	if since56 {
		return slots
	}
	for name, slot := range slots {
		switch {
		case slot < firstInserted:
		case slot < firstInserted+inserted || slot >= firstAppended:
			delete(slots, name)
		default:
			slots[name] = slot - inserted
		}
	}
	return slots
}

func (v *TableVersion) entries() []Func {
	const header = uint32(unsafe.Sizeof(TableVersion{}))
	if v.Size < header {
		return nil
	}
	return unsafe.Slice((*Func)(unsafe.Add(unsafe.Pointer(v), header)), (v.Size-header)/8)
}

// Slots returns the place of each function that we know and this table has.
// It fails for a table whose layout we cannot vouch for.
func (t *APITable) Slots() (map[string]*Func, error) {
	const newestRoot, newestTable, leastCore, leastAMD, amdIn56 = 3, 2, 125, 45, 55
	if t.Version.Major > newestRoot {
		return nil, fmt.Errorf("its API table has the unknown version %d", t.Version.Major)
	}
	core, amd := t.Core.entries(), t.AMD.entries()
	if t.Core.Major > newestTable || t.AMD.Major > newestTable || len(core) < leastCore || len(amd) < leastAMD {
		return nil, fmt.Errorf("its API tables have unknown versions (core %d with %d entries, AMD %d with %d)",
			t.Core.Major, len(core), t.AMD.Major, len(amd))
	}
	slots := map[string]*Func{}
	for name, slot := range coreSlots() {
		slots[name] = &core[slot]
	}
	for name, slot := range amdSlots(len(amd) >= amdIn56) {
		if slot < len(amd) {
			slots[name] = &amd[slot]
		}
	}
	return slots, nil
}

// InterceptKeepsOrder reports whether an intercept queue survives being full.
// Before ROCm 6.0 it could then reorder packets, or stop for good.
func (t *APITable) InterceptKeepsOrder() bool { return t.AMD.Major >= 2 }
