// Package isa decodes the machine code of AMD's gfx9 GPUs.
package isa

import (
	"slices"

	"github.com/hsasan/hsasan/internal/target"
)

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
func Archs() []Arch {
	var archs []Arch
	for _, name := range target.Names() {
		archs = append(archs, Arch(name))
	}
	return archs
}

// Target returns the architecture's description, or nil if it is not supported.
func (a Arch) Target() *target.Target { return target.Named(string(a)) }

// Encodings lists a supported architecture's encodings.
func (a Arch) Encodings() []Encoding { return slices.Clone(a.family().encodings) }

// Layout returns an encoding's layout on a supported architecture. The caller must not change it.
func (a Arch) Layout(e Encoding) *Layout { return &a.family().formats[e].Layout }

// EncodingOf returns the encoding of the instruction that begins with word, on a supported architecture.
func (a Arch) EncodingOf(word uint32) (Encoding, bool) { return a.family().encodingOf(word) }

func (a Arch) family() *family { return familyOf(a.Target().Generation) }
