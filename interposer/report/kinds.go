package report

// MemoryLeak is the kind that suppressions and machine-readable reports give a Leak.
const MemoryLeak Kind = "leak"

// kindNames lists every kind, with the param-overlap kinds as one.
func kindNames() []string {
	kinds := []Kind{
		HeapBufferOverflow, HeapUseAfterFree, DoubleFree, BadFree, AllocDeallocMismatch, GlobalBufferOverflow,
		LDSBufferOverflow, ScratchOverflow, WildAccess, FreeWhileInUse, FreeWhilePinned, BadRegistration,
		MemoryLeak, "param-overlap",
	}
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = string(kind)
	}
	return names
}
