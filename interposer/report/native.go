package report

import (
	"path"
	"slices"
	"strings"
)

// Stored reports and code scanning know a bug by its identity, so the kinds that the first release had keep theirs.
// It comes from native frames: a framework's count as the user's, Python's do not, and run-time code has no lines.

var nativeKinds = []Kind{
	HeapBufferOverflow, HeapUseAfterFree, DoubleFree, BadFree, AllocDeallocMismatch, GlobalBufferOverflow, LDSBufferOverflow,
	ScratchOverflow, WildAccess, FreeWhileInUse, FreeWhilePinned, BadRegistration,
	StackBufferOverflow, StackUseAfterReturn, StackUseAfterScope, UseAfterPoison,
}

func (k Kind) hasNativeIdentity() bool {
	return slices.Contains(nativeKinds, k) || strings.HasSuffix(string(k), string(paramOverlap))
}

// isFromOutside is true of a call that the first release did not check: one of OpenCL, or of HIP through a foreign
// function interface. Its native frames are the same for every line of a script, so its identity needs the Python frames.
func (s Stack) isFromOutside() bool {
	if len(s) > 0 && strings.HasPrefix(s[0].Function, "cl") && s[0].IsRuntime() {
		return true
	}
	native := s.native()
	return len(native) > 1 && strings.HasPrefix(native[0].Function, "hip") && strings.HasPrefix(path.Base(native[1].Module), "libffi")
}

// native returns the stack as the machine has it.
func (s Stack) native() (native Stack) {
	for i, f := range s {
		switch {
		case f.Replaces != nil:
			return append(native, *f.Replaces...)
		case f.Origin == Compiled:
			native = append(native, f)
		case f.Origin == RunTimeCompiled && (i+1 == len(s) || s[i+1].PC != f.PC): // not inlined
			native = append(native, Frame{PC: f.PC, Function: f.Function, Module: f.Module, Offset: f.Offset})
		}
	}
	return native
}

// nativelyBlamed is the stack that a native identity comes from.
func (r *Report) nativelyBlamed() Stack {
	return firstWith(mapped(r.stacks(), Stack.native), Frame.isUsers)
}
