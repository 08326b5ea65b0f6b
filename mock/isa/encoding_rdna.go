package isa

import (
	"slices"
	"sync"
)

// derive returns a family to be changed into the next generation's.
func (f *family) derive() *family {
	next := *f
	next.encodings = slices.Clone(f.encodings)
	return &next
}

var gfx10 = sync.OnceValue(func() *family {
	f := gfx9().derive()
	smem := &f.formats[SMEM]
	smem.Match, smem.dlc, smem.Operands[Offset] = 0xf4000000, bitAt(14), scalarAt(57, 7)
	f.formats[VOP3P].Match, f.formats[VOP3].Match = 0xcc000000, 0xd4000000
	ds := &f.formats[DS]
	ds.Opcode, ds.gds, ds.acc = Field{18, 8}, bitAt(17), Field{}
	for _, e := range flatSegments {
		flat := &f.formats[e]
		flat.offset, flat.dlc, flat.scc, flat.acc, flat.noSaddr = Field{0, 12}, bitAt(12), Field{}, Field{}, 0x7d
	}
	buffer := &f.formats[MUBUF]
	buffer.Opcode, buffer.dlc, buffer.slc, buffer.scc, buffer.acc = Field{18, 8}, bitAt(15), bitAt(54), Field{}, Field{}
	f.formats[MTBUF].Opcode = Field{16, 3}
	f.formats[MIMG].extraWords = Field{1, 2}
	return f
})

var gfx11 = sync.OnceValue(func() *family {
	f := gfx10().derive()
	f.formats[SMEM].dlc, f.formats[SMEM].glc = bitAt(13), bitAt(14)
	// The layout is the second operation's, as its field has room for every opcode.
	f.define(VOPD, 0xfc000000, 0xc8000000, 8, Field{17, 5}, fields{Dst: {Field{49, 7}, ByVectorPair}, Src0: sourceAt(32), Src1: vectorAt(41)})
	for segment, e := range flatSegments {
		flat := f.define(e, 0xfc030000, 0xdc000000|uint32(segment)<<16, 8, Field{18, 7}, flatOperands)
		flat.offset, flat.signedOffset, flat.saddr, flat.noSaddr, flat.sve = Field{0, 13}, e != Flat, Field{48, 7}, 0x7c, bitAt(55)
		flat.dlc, flat.glc, flat.slc = bitAt(13), bitAt(14), bitAt(15)
	}
	buffer := f.define(MUBUF, 0xfc000000, 0xe0000000, 8, Field{18, 8}, bufferOperands)
	buffer.offset, buffer.offen, buffer.idxen = Field{0, 12}, bitAt(54), bitAt(55)
	buffer.slc, buffer.dlc, buffer.glc = bitAt(12), bitAt(13), bitAt(14)
	f.formats[MTBUF].Opcode, f.formats[MIMG].Opcode = Field{15, 4}, Field{18, 8}
	f.formats[MIMG].extraWords = bitAt(0)
	return f
})

// firstOfVOPD is the layout of a VOPD instruction's first operation.
var firstOfVOPD = format{Layout: Layout{Size: 8, Opcode: Field{22, 4}, Operands: fields{Dst: vectorAt(56), Src0: sourceAt(0), Src1: vectorAt(9)}}}

var gfx12 = sync.OnceValue(func() *family {
	f := gfx11().derive()
	smem := f.define(SMEM, 0xfc000000, 0xf4000000, 8, Field{13, 6}, f.formats[SMEM].Operands)
	smem.offset, smem.signedOffset, smem.scope, smem.hint = Field{32, 24}, true, Field{21, 2}, Field{23, 2}
	f.formats[DS].gds = Field{}
	for segment, e := range flatSegments {
		flat := f.define(e, 0xff000000, 0xec000000|uint32(segment)<<24, 12, Field{14, 8}, fields{Dst: vectorAt(32), Addr: vectorAt(64), Data: vectorAt(55)})
		flat.offset, flat.signedOffset, flat.saddr, flat.noSaddr, flat.sve = Field{72, 24}, true, Field{0, 7}, 0x7c, bitAt(49)
		flat.scope, flat.hint = Field{50, 2}, Field{52, 3}
	}
	buffer := f.define(MUBUF, 0xfc000000, 0xc4000000, 12, Field{14, 8},
		fields{Addr: vectorAt(64), Data: vectorAt(32), Base: scalarAt(41, 7), Offset: scalarAt(0, 7)})
	buffer.offset, buffer.signedOffset, buffer.offen, buffer.idxen = Field{72, 24}, true, bitAt(62), bitAt(63)
	buffer.scope, buffer.hint = Field{50, 2}, Field{52, 3}
	// Typed buffer instructions share MUBUF. Its place goes to the images that take a sampler.
	f.define(MTBUF, 0xfc000000, 0xe4000000, 12, Field{14, 8}, fields{})
	f.define(MIMG, 0xfc000000, 0xd0000000, 12, Field{14, 8}, fields{})
	return f
})
