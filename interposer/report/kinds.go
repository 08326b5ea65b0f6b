package report

// MemoryLeak is the kind that suppressions and machine-readable reports give a Leak.
const MemoryLeak Kind = "leak"

// ASan's kinds, for a GPU's access to host memory in a program built with -fsanitize=address.
const (
	StackBufferOverflow Kind = "stack-buffer-overflow"
	StackUseAfterReturn Kind = "stack-use-after-return"
	StackUseAfterScope  Kind = "stack-use-after-scope"
	UseAfterPoison      Kind = "use-after-poison"
)

// kindNames lists every kind, with the param-overlap kinds as one.
func kindNames() []string {
	kinds := []Kind{
		HeapBufferOverflow, HeapUseAfterFree, DoubleFree, BadFree, AllocDeallocMismatch, GlobalBufferOverflow,
		LDSBufferOverflow, ScratchOverflow, WildAccess, FreeWhileInUse, FreeWhilePinned, BadRegistration,
		StackBufferOverflow, StackUseAfterReturn, StackUseAfterScope, UseAfterPoison, MemoryLeak, "param-overlap",
	}
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = string(kind)
	}
	return names
}
