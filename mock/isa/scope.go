package isa

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/target"
)

// Scope is how far an instruction keeps memory coherent.
type Scope uint8

// The scopes, from the narrowest.
const (
	ScopeNone Scope = iota
	ScopeWorkgroup
	ScopeAgent
	ScopeSystem
)

// Scope returns what the cache bits of an access or a fence ask for. A load or store with a scope is
// atomic or volatile. So may one without be, where the architecture has no bits for it: stores, mostly.
func (in *Inst) Scope() Scope {
	switch hasScopeBits, generation := in.target.Has(target.ScopeBits), in.target.Generation; {
	case in.Encoding == DS:
		return ScopeNone
	case in.Op == op.InvalidateWorkgroup:
		return ScopeWorkgroup
	case generation == target.GFX12 && in.Op == op.Update:
		return max(Scope(in.scope), ScopeWorkgroup)
	case generation == target.GFX12:
		return Scope(in.scope)
	case generation == target.GFX10 && in.Op == op.Load && in.GLC && !in.SLC && !in.dlc:
		return ScopeWorkgroup
	case in.Encoding == SMEM && in.Op == op.Load && in.GLC:
		return ScopeAgent
	case in.SCC && (in.Op == op.Update || !hasScopeBits):
		return ScopeSystem
	case in.Op == op.Update: // GLC only says that it returns a value
		return ScopeAgent
	case hasScopeBits && in.Encoding != SMEM:
		return Scope(bit(in.SCC)<<1 | bit(in.GLC))
	case in.Op == op.Invalidate, in.Op == op.WriteBack, in.Op == op.Load && in.GLC && !in.SLC:
		return ScopeAgent
	}
	return ScopeNone
}

// IsWideFence reports whether the instruction writes back or invalidates a cache for more than its workgroup.
func (in *Inst) IsWideFence() bool {
	return (in.Op == op.Invalidate || in.Op == op.WriteBack) && in.Scope() != ScopeWorkgroup
}

func bit(set bool) uint8 {
	if set {
		return 1
	}
	return 0
}

// BypassesCache reports whether a load is volatile or atomic, and so can see what others write.
func (in *Inst) BypassesCache() bool { return in.GLC && !in.SLC || in.SCC || in.scope != 0 }

// AwaitsStores reports whether the instruction waits until every earlier vector store is done, as it does after a volatile one.
func (in *Inst) AwaitsStores() bool {
	const vectorMemoryCount = 0xc00f
	if in.Op == op.WaitStores {
		return in.Imm == 0
	}
	return in.Op == op.Wait && in.Imm&vectorMemoryCount == 0 && in.target.Generation == target.GFX9
}
