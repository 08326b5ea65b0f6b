// Package target describes each GPU architecture that the mock can present, in one row.
package target

import "slices"

// Generation is a family of architectures that share their encodings.
type Generation uint8

// The generations, numbered as in the architectures' names.
const (
	GFX9  Generation = 9 + iota // Vega and CDNA
	GFX10                       // RDNA 2
	GFX11                       // RDNA 3 and 3.5
	GFX12                       // RDNA 4
)

// Features is a set of the ways in which architectures differ, beyond which opcodes they have.
type Features uint32

// The features.
const (
	// XNACK is the ability to retry a page fault.
	XNACK Features = 1 << iota
	// SRAMECC protects registers by whole dwords, so a load into half of one clears the other half.
	SRAMECC
	// PackedWorkItemIDs puts a work-item's three IDs in v0.
	PackedWorkItemIDs
	// KernargPreload can put a kernel's first arguments in registers.
	KernargPreload
	// UnifiedAGPRs lets memory instructions use accumulation registers, and matrix results use the others.
	UnifiedAGPRs
	// ScopeBits has sc0, sc1 and nt in place of glc, scc and slc.
	ScopeBits
	// ScratchVectorBit says in the instruction whether a scratch address has a vector part.
	ScratchVectorBit
	// MatrixFlushesHalves counts denormals as zero in 16-bit matrix products.
	MatrixFlushesHalves
	// MatrixNegation reads BLGP as signs in double-precision matrix products.
	MatrixNegation
	// OCPFloats has the Open Compute Project's 8-bit floats, not those whose only NaN is negative zero.
	OCPFloats
)

// Target is one architecture.
type Target struct {
	Name string // as LLVM spells it
	// Opcodes names the architecture whose rows of the opcode table it has.
	Opcodes    string
	Generation Generation
	Features   Features
	WaveSize   int    // what the device reports, and compilers choose by default
	LDSBytes   uint32 // for a workgroup
	FirstROCm  int    // the first major release, of those that are supported, that knows it
	Device
}

// Device is what the driver says of a GPU.
type Device struct {
	Version      uint64 // gfx_target_version
	PCIID        uint64
	SIMDsPerUnit uint64
	WavesPerSIMD uint64
	Firmware     uint64 // runtimes enable cooperative launch and value barriers by this
}

// Has reports whether the target has all of some features.
func (t *Target) Has(f Features) bool { return t.Features&f == f }

// All lists the targets, the preferred one first. The caller must not change them.
func All() []*Target { return slices.Clone(targets) }

// Names lists the names of All.
func Names() []string {
	names := make([]string, len(targets))
	for i, t := range targets {
		names[i] = t.Name
	}
	return names
}

// Named returns a target, or nil if the mock has none of that name.
func Named(name string) *Target {
	for _, t := range targets {
		if t.Name == name {
			return t
		}
	}
	return nil
}
