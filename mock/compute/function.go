package compute

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// maxFunctionOps bounds what is decoded at once, as a wild jump may land in a long run of data that decodes.
const maxFunctionOps = 1 << 17

// function is the code that is reachable from one address by direct branches, in address order.
type function struct {
	entry        Address
	start        int // entry's index
	ops          []op
	leavesMemory bool
	translations [2]translation // for the default mode, and for that which flushes singles
}

// op is one instruction of a function.
type op struct {
	jit.Instruction // with no Inst where there is none; handler then says why
	handler         atomic.Pointer[handler]
}

func (o *op) pc() Address { return Address(o.PC) }

// handler executes an instruction. The wave's position is already at the next one.
type handler func(w *wave, o *op)

// step executes the instruction. Handlers are made on first use, as most code in a big kernel never runs.
func (o *op) step(w *wave) {
	h := o.handler.Load()
	if h == nil {
		h = new(handlerFor(o.Inst))
		if *h == nil {
			*h = unsupported(o.Inst.String())
		}
		o.handler.Store(h)
	}
	(*h)(w, o)
}

// handlerFor returns nil for an instruction that the mock lacks.
func handlerFor(in *isa.Inst) handler {
	if h := controlHandler(in); h != nil {
		return h
	}
	if h := unaddressedLDSHandler(in); h != nil {
		return h
	}
	if access, ok := in.Access(); ok {
		return memoryHandler(in, access)
	}
	f := alu.Compile(in)
	if in.Encoding == isa.DS {
		f = alu.CompileShuffle(in)
	}
	if f == nil {
		return nil
	}
	return func(w *wave, _ *op) { f(&w.Registers) }
}

func unsupported(text string) handler {
	return func(w *wave, o *op) { w.fail(&UnsupportedError{w.site(o, w.FirstLane()), text}) }
}

// Unsupported lists, once each, the instructions in a function's code that the mock cannot run.
func Unsupported(arch isa.Arch, code []byte) []string {
	names := map[string]bool{}
	for len(code) >= 4 {
		in, err := isa.Decode(arch, code)
		if err != nil {
			names[err.Error()], in.Size = true, 4
		} else if handlerFor(&in) == nil {
			names[in.Name] = true
		}
		code = code[in.Size:]
	}
	return slices.Sorted(maps.Keys(names))
}

// successors returns where control may go from an instruction without an indirect jump, or zeros.
func successors(in *isa.Inst, pc Address) (next, target Address) {
	if in == nil {
		return 0, 0
	}
	after := pc + Address(in.Size)
	if in.Name != "s_branch" && in.Name != "s_setpc_b64" && !strings.HasPrefix(in.Name, "s_endpgm") {
		next = after
	}
	if in.Encoding == isa.SOPP && strings.Contains(in.Name, "branch") {
		target = after + Address(4*in.Imm)
	}
	return next, target
}

func decodeFunction(arch isa.Arch, pages PageTable, entry Address) *function {
	type found struct {
		inst    *isa.Inst
		instead handler
	}
	fn := &function{entry: entry}
	seen := map[Address]found{}
	for pending := []Address{entry}; len(pending) > 0; {
		pc := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if _, done := seen[pc]; done {
			continue
		}
		f := found{instead: func(w *wave, o *op) { new(jumpSite).jump(w, o.pc()) }}
		if len(seen) < maxFunctionOps {
			f.inst, f.instead = fn.decodeAt(arch, pages, pc)
		}
		seen[pc] = f
		next, target := successors(f.inst, pc)
		for _, successor := range [...]Address{target, next} {
			if successor != 0 {
				pending = append(pending, successor)
			}
		}
	}
	addresses := slices.Sorted(maps.Keys(seen))
	indexOf := func(pc Address) int {
		if i, ok := slices.BinarySearch(addresses, pc); ok && pc != 0 {
			return i
		}
		return -1
	}
	fn.start, fn.ops = slices.Index(addresses, entry), make([]op, len(addresses))
	for i, pc := range addresses {
		o, f := &fn.ops[i], seen[pc]
		next, target := successors(f.inst, pc)
		slot := int(pc / 4 &^ 1 % Address(len(jit.Spans{})))
		o.Instruction = jit.Instruction{Inst: f.inst, PC: uint64(pc), Next: indexOf(next), Target: indexOf(target), Slot: slot}
		if f.instead != nil {
			o.handler.Store(&f.instead)
		}
	}
	return fn
}

// decodeAt returns the instruction at pc, or else what reaching pc does.
func (fn *function) decodeAt(arch isa.Arch, pages PageTable, pc Address) (*isa.Inst, handler) {
	var code [isa.MaxSize]byte
	mapped := readMapped(pages, pc, code[:])
	in, err := isa.Decode(arch, code[:mapped])
	switch {
	case err == nil && [4]byte(code[:]) == [4]byte{}: // it decodes, though it breaks the rule of one scalar source
		return nil, unsupported("0x00000000 (zeroed memory)")
	case err == nil:
		return &in, nil
	case errors.Is(err, isa.ErrTruncated):
		fn.leavesMemory = true
		return nil, func(w *wave, o *op) { w.fail(&PageFaultError{Address: o.pc() + Address(mapped)}) }
	}
	return nil, unsupported(err.Error())
}
