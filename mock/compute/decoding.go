package compute

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"sort"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// maxFunctionOps bounds what is decoded at once, as a wild jump may land in a long run of data that decodes.
const maxFunctionOps = 1 << 17

// pieceSize is how much code is read at once.
const pieceSize = 512

// sourcePiece is some memory as it was when a function was decoded from it.
type sourcePiece struct {
	start Address
	bytes []byte // as far as the function's last instruction there
}

// decoder finds the instructions of a function.
type decoder struct {
	functionKey
	fn     *function
	pages  PageTable
	pieces map[Address]*piece
	latest *piece
	insts  []isa.Inst // room for the next few
	found  []decoded
}

// piece starts at a multiple of pieceSize. It has the bytes of any instruction that starts in it.
type piece struct {
	start   Address
	bytes   [pieceSize + isa.Longest]byte
	from    int // the first byte that has been read
	mapped  int // how far they reach
	used    int
	decoded [pieceSize]bool
}

type decoded struct {
	pc      Address
	inst    *isa.Inst
	instead handler // what reaching pc does, if there is no instruction
}

// successors returns where control may go from an instruction without an indirect jump, or zeros.
func successors(in *isa.Inst, pc Address) (next, target Address) {
	if in == nil {
		return 0, 0
	}
	after := pc + Address(in.Size)
	if !in.Is(op.Leaves) {
		next = after
	}
	if in.Encoding == isa.SOPP && in.Is(op.Jumps) && in.Op != op.End {
		target = after + Address(4*in.Imm)
	}
	return next, target
}

func decodeFunction(key functionKey, pages PageTable) *function {
	fn := &function{entry: key.entry, waveSize: key.waveSize, watch: key.watch}
	d := &decoder{functionKey: key, fn: fn, pages: pages, pieces: map[Address]*piece{}}
	for pending := []Address{key.entry}; len(pending) > 0; {
		pc := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		next, target := successors(d.visit(pc), pc)
		for _, successor := range [...]Address{target, next} {
			if successor != 0 {
				pending = append(pending, successor)
			}
		}
	}
	for _, p := range d.pieces {
		fn.source = append(fn.source, sourcePiece{p.start + Address(p.from), bytes.Clone(p.bytes[p.from:max(p.used, p.from)])})
	}
	d.link()
	if key.events != 0 && key.watch.Loud&gpuevent.ArgumentLoads == 0 {
		fn.ignoreArgumentLoads()
	}
	fn.markPauses()
	for gait := range fn.translations {
		for i := range fn.translations[gait] {
			fn.translations[gait][i].sections = make([]section, len(fn.ops)/jit.SectionSize+1)
		}
	}
	return fn
}

// visit returns the instruction at pc, if there is one and it is new.
func (d *decoder) visit(pc Address) *isa.Inst {
	p, offset := d.pieceAt(pc), int(pc%pieceSize)
	if p.decoded[offset] {
		return nil
	}
	found := decoded{pc: pc, instead: func(w *wave, o *instruction) { new(jumpSite).jump(w, o.pc()) }}
	if p.decoded[offset] = true; len(d.found) < maxFunctionOps {
		found.inst, found.instead = d.decode(p, offset)
	}
	d.found = append(d.found, found)
	return found.inst
}

// pieceAt reads nothing before pc, which may be where its mapping starts.
func (d *decoder) pieceAt(pc Address) *piece {
	start, offset := pc-pc%pieceSize, int(pc%pieceSize)
	if d.latest == nil || d.latest.start != start {
		if d.latest = d.pieces[start]; d.latest == nil {
			d.latest = &piece{start: start, from: pieceSize}
			d.pieces[start] = d.latest
		}
	}
	p := d.latest
	if offset < p.from || offset >= p.mapped {
		p.from, p.mapped = min(p.from, offset), offset+readMapped(d.pages, pc, p.bytes[offset:])
	}
	return p
}

func (d *decoder) decode(p *piece, offset int) (*isa.Inst, handler) {
	code := p.bytes[offset:min(offset+isa.Longest, p.mapped)]
	in, err := isa.DecodeWave(d.arch, d.waveSize, code)
	size := len(code)
	if err == nil {
		size = int(in.Size)
	}
	switch p.used = max(p.used, offset+size); {
	case err == nil && [4]byte(code) == [4]byte{}: // it decodes, though it breaks the rule of one scalar source
		return nil, unsupported("0x00000000 (zeroed memory)")
	case errors.Is(err, isa.ErrTruncated):
		d.fn.leavesMemory = true
		return nil, func(w *wave, o *instruction) { w.fail(&PageFaultError{Address: o.pc() + Address(size)}) }
	case err != nil:
		return nil, unsupported(err.Error())
	}
	if len(d.insts) == cap(d.insts) {
		const few, many = 16, 512
		d.insts = make([]isa.Inst, 0, min(few+len(d.found)/2, many))
	}
	d.insts = append(d.insts, in)
	return &d.insts[len(d.insts)-1], nil
}

// link puts what has been found in order.
func (d *decoder) link() {
	slices.SortFunc(d.found, func(a, b decoded) int { return cmp.Compare(a.pc, b.pc) })
	indexOf := func(pc Address, likely int) int {
		switch {
		case pc == 0:
			return -1
		case likely < len(d.found) && d.found[likely].pc == pc:
			return likely
		}
		return sort.Search(len(d.found), func(i int) bool { return d.found[i].pc >= pc })
	}
	fn, slot := d.fn, int(d.entry/8%Address(len(jit.Spans{})/2))
	fn.start, fn.ops = max(indexOf(d.entry, 0), 0), make([]instruction, len(d.found))
	for i, f := range d.found {
		o := &fn.ops[i]
		next, target := successors(f.inst, f.pc)
		if jit.MayAccessGlobal(f.inst) { // its even slot is its own, unless a function has very many
			slot++
		}
		o.Instruction = jit.Instruction{Inst: f.inst, PC: uint64(f.pc), Next: indexOf(next, i+1), Target: indexOf(target, i+1), Slot: 2 * slot % len(jit.Spans{})}
		o.index, o.announce = i, announcerFor(o, d.events)
		o.Observed = o.announce != nil
		fn.hasNarrowStores = fn.hasNarrowStores || o.access != nil && o.access.Direction == isa.Store && o.access.Size < 4 && jit.MayAccessGlobal(f.inst)
		if f.instead != nil {
			o.handler.Store(new(f.instead))
		}
	}
}

// isUnchanged reports whether memory still has the code that the function was decoded from.
func (fn *function) isUnchanged(pages PageTable) bool {
	var now [pieceSize + isa.Longest]byte
	return !slices.ContainsFunc(fn.source, func(p sourcePiece) bool {
		return !bytes.Equal(p.bytes, now[:readMapped(pages, p.start, now[:len(p.bytes)])])
	})
}
