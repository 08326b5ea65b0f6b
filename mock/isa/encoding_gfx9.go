package isa

import (
	"slices"
	"sync"
)

type fields = [NumRoles]OperandField

func bitAt(shift uint8) Field                 { return Field{shift, 1} }
func scalarAt(shift, bits uint8) OperandField { return OperandField{Field: Field{shift, bits}} }
func sourceAt(shift uint8) OperandField       { return scalarAt(shift, 9) }
func vectorAt(shift uint8) OperandField       { return OperandField{Field{shift, 8}, ByVector} }

// define replaces an encoding, or adds one to be tried after those before it.
func (f *family) define(e Encoding, mask, match uint32, size uint8, opcode Field, operands fields) *format {
	if !slices.Contains(f.encodings, e) {
		f.encodings = append(f.encodings, e)
	}
	f.formats[e] = format{Layout: Layout{e.String(), mask, match, size, opcode, operands}}
	return &f.formats[e]
}

// The same operands are in the same places in most generations.
var (
	flatSegments   = []Encoding{Flat, Scratch, Global}
	flatOperands   = fields{Dst: vectorAt(56), Addr: vectorAt(32), Data: vectorAt(40)}
	bufferOperands = fields{Addr: vectorAt(32), Data: vectorAt(40), Base: {Field{48, 5}, ByScalarQuad}, Offset: scalarAt(56, 8)}
)

var gfx9 = sync.OnceValue(func() *family {
	f := &family{}
	f.define(SOP1, 0xff800000, 0xbe800000, 4, Field{8, 8}, fields{Dst: scalarAt(16, 7), Src0: scalarAt(0, 8)})
	f.define(SOPC, 0xff800000, 0xbf000000, 4, Field{16, 7}, fields{Src0: scalarAt(0, 8), Src1: scalarAt(8, 8)})
	f.define(SOPP, 0xff800000, 0xbf800000, 4, Field{16, 7}, fields{})
	f.define(SOPK, 0xf0000000, 0xb0000000, 4, Field{23, 5}, fields{Dst: scalarAt(16, 7)})
	f.define(SOP2, 0xc0000000, 0x80000000, 4, Field{23, 7}, fields{Dst: scalarAt(16, 7), Src0: scalarAt(0, 8), Src1: scalarAt(8, 8)})
	smem := f.define(SMEM, 0xfc000000, 0xc0000000, 8, Field{18, 8}, fields{Data: scalarAt(6, 7), Base: {Field{0, 6}, ByScalarPair}})
	smem.offset, smem.signedOffset, smem.glc = Field{32, 21}, true, bitAt(16)

	f.define(VOP1, 0xfe000000, 0x7e000000, 4, Field{9, 8}, fields{Dst: vectorAt(17), Src0: sourceAt(0)})
	f.define(VOPC, 0xfe000000, 0x7c000000, 4, Field{17, 8}, fields{Src0: sourceAt(0), Src1: vectorAt(9)})
	f.define(VOP2, 0x80000000, 0x00000000, 4, Field{25, 6}, fields{Dst: vectorAt(17), Src0: sourceAt(0), Src1: vectorAt(9)})
	threeSources := fields{Dst: vectorAt(0), Src0: sourceAt(32), Src1: sourceAt(41), Src2: sourceAt(50)}
	f.define(VOP3P, 0xff800000, 0xd3800000, 8, Field{16, 7}, threeSources)
	f.define(VOP3, 0xfc000000, 0xd0000000, 8, Field{16, 10}, threeSources).Operands[Carry] = scalarAt(8, 7)

	ds := f.define(DS, 0xfc000000, 0xd8000000, 8, Field{17, 8}, flatOperands)
	ds.Operands[Data1], ds.offset, ds.gds, ds.acc = vectorAt(48), Field{0, 16}, bitAt(16), bitAt(25)
	for segment, e := range flatSegments {
		flat := f.define(e, 0xfc00c000, 0xdc000000|uint32(segment)<<14, 8, Field{18, 7}, flatOperands)
		flat.offset, flat.signedOffset, flat.saddr, flat.noSaddr = Field{0, 13}, e != Flat, Field{48, 7}, 0x7f
		flat.lds, flat.glc, flat.slc, flat.scc, flat.acc = bitAt(13), bitAt(16), bitAt(17), bitAt(25), bitAt(55)
	}
	buffer := f.define(MUBUF, 0xfc000000, 0xe0000000, 8, Field{18, 7}, bufferOperands)
	buffer.offset, buffer.offen, buffer.idxen = Field{0, 12}, bitAt(12), bitAt(13)
	buffer.glc, buffer.scc, buffer.lds, buffer.slc, buffer.acc = bitAt(14), bitAt(15), bitAt(16), bitAt(17), bitAt(55)
	f.define(MTBUF, 0xfc000000, 0xe8000000, 8, Field{15, 4}, fields{})
	f.define(MIMG, 0xfc000000, 0xf0000000, 8, Field{18, 7}, fields{})
	return f
})
