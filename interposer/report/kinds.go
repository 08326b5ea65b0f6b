package report

import (
	_ "embed"
	"regexp"
	"sync"
)

// Kind names a class of bug, as the SUMMARY line prints it.
type Kind string

// The report kinds. ParamOverlap makes one more for each copy function.
const (
	HeapBufferOverflow      Kind = "heap-buffer-overflow"
	HeapUseAfterFree        Kind = "heap-use-after-free"
	DoubleFree              Kind = "double-free"
	BadFree                 Kind = "bad-free"
	AllocDeallocMismatch    Kind = "alloc-dealloc-mismatch"
	GlobalBufferOverflow    Kind = "global-buffer-overflow"
	LDSBufferOverflow       Kind = "lds-buffer-overflow"
	ScratchOverflow         Kind = "scratch-overflow"
	WildAccess              Kind = "wild-access"
	FreeWhileInUse          Kind = "free-while-in-use"
	FreeWhilePinned         Kind = "free-while-pinned"
	BadRegistration         Kind = "bad-registration"
	DataRace                Kind = "data-race"
	StreamRace              Kind = "stream-race"
	BarrierDivergence       Kind = "barrier-divergence"
	IndexOutOfBounds        Kind = "index-out-of-bounds"
	KernelAbort             Kind = "kernel-abort"
	KernelTimeout           Kind = "kernel-timeout"
	MisalignedAccess        Kind = "misaligned-access"
	APIError                Kind = "api-error"
	UseOfUninitializedValue Kind = "use-of-uninitialized-value"

	// ASan's kinds, for a GPU's access to host memory in a program built with -fsanitize=address.

	StackBufferOverflow Kind = "stack-buffer-overflow"
	StackUseAfterReturn Kind = "stack-use-after-return"
	StackUseAfterScope  Kind = "stack-use-after-scope"
	UseAfterPoison      Kind = "use-after-poison"

	// MemoryLeak is the kind that suppressions and machine-readable reports give a Leak.
	MemoryLeak Kind = "leak"

	paramOverlap Kind = "param-overlap"

	// These are no bugs, but reasons why a program could not be checked. They go to Sink.Unsupported.

	NoCodeForGPU           Kind = "no-code-for-gpu"
	UnsupportedInstruction Kind = "unsupported-instruction"
	Unsupported            Kind = "unsupported" // anything else
)

// ParamOverlap is the kind for a copy function whose source and destination overlap.
func ParamOverlap(function string) Kind { return Kind(function) + "-" + paramOverlap }

// Go cannot list a type's constants, and a second list would be forgotten, so this file is its own list.
//
//go:embed kinds.go
var kindsSource string

// kindNames lists every kind, with the param-overlap kinds as one.
var kindNames = sync.OnceValue(func() []string {
	var names []string
	for _, match := range regexp.MustCompile(`Kind = "([a-z-]+)"`).FindAllStringSubmatch(kindsSource, -1) {
		names = append(names, match[1])
	}
	return names
})
