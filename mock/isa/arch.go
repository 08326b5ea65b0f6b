// Package isa decodes the machine code of AMD's gfx9 GPUs.
package isa

// Arch is a GPU architecture, spelled as LLVM spells it.
type Arch string

// The architectures that the mock can present.
const (
	GFX900 Arch = "gfx900"
	GFX906 Arch = "gfx906"
	GFX908 Arch = "gfx908"
	GFX90A Arch = "gfx90a"
	GFX942 Arch = "gfx942"
)

// Archs lists the supported architectures, the preferred one first.
func Archs() []Arch { return []Arch{GFX90A, GFX942, GFX908, GFX906, GFX900} }
