package inspect

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/internal/debuginfo"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
)

// maxArguments bounds the members of structures that are listed.
const maxArguments = 256

// argument is a scalar among a kernel's arguments.
type argument struct {
	report.Argument
	pointer mem.Address
	element *debuginfo.Type
}

func demangled(symbol string) string { return symbolize.Demangle(symbol) }

// arguments reads them from the kernarg segment. It returns none if that has been used again.
func (k *kernel) arguments(h *heap.Heap) []argument {
	var content []byte
	if k.Kernarg == 0 || !hsabind.Try(func() { content = bytes.Clone(hsabind.SliceAt[byte](k.Kernarg, int(k.Kernel.Layout.Size))) }) {
		return nil
	}
	for i, offset := range k.Kernel.Layout.Pointers {
		if i >= len(k.Pointers) || int(offset)+8 > len(content) || mem.Address(littleEndian(content[offset:][:8])) != k.Pointers[i] {
			return nil
		}
	}
	slots, _ := k.Kernel.Arguments()
	slots = slices.DeleteFunc(slices.Clone(slots), func(a codeobject.Argument) bool { return a.Kind.Hidden() })
	list := lister{heap: h}
	for i, parameter := range k.parameters(slots) {
		list.add(parameter.Name, parameter.Type, content[slots[i].Offset:][:slots[i].Size])
	}
	return list.arguments
}

// parameters gives each slot a name and a type: from the debug information, or else from OpenCL's metadata or the kernel's symbol.
func (k *kernel) parameters(slots []codeobject.Argument) []debuginfo.Variable {
	var declared []debuginfo.Variable
	if k.hasDebugInfo() {
		declared = k.debug.Parameters(k.entry())
	}
	if len(declared) != len(slots) {
		declared = parametersIn(k.Kernel.Declarations())
	}
	if len(declared) != len(slots) {
		declared = parametersOf(k.Kernel.DisplayName())
	}
	parameters := make([]debuginfo.Variable, len(slots))
	for i, slot := range slots {
		p := &parameters[i]
		if len(declared) == len(slots) {
			*p = declared[i]
		}
		if p.Name == "" {
			p.Name = "#" + strconv.Itoa(i+1)
		}
		if p.Type == nil || p.Type.Size == 0 || p.Type.Size > uint64(slot.Size) {
			p.Type = &debuginfo.Type{Size: uint64(slot.Size)}
		}
		if slot.Kind == codeobject.GlobalBuffer && p.Type.Kind == debuginfo.Opaque {
			p.Type = &debuginfo.Type{Name: p.Type.Name, Kind: debuginfo.Pointer, Size: p.Type.Size}
		}
	}
	return parameters
}

// lister takes values apart into scalars.
type lister struct {
	heap      *heap.Heap
	arguments []argument
}

func (l *lister) add(name string, t *debuginfo.Type, value []byte) {
	switch {
	case len(l.arguments) >= maxArguments || t.Size == 0 || t.Size > uint64(len(value)):
	case t.Kind == debuginfo.Record:
		for _, member := range t.Members {
			inner := name
			if member.Name != "" {
				inner += "." + member.Name
			}
			l.add(inner, member.Type, value[min(member.Offset, t.Size):t.Size])
		}
	case t.Kind == debuginfo.Array && (t.Element.Kind == debuginfo.Record || t.Element.Kind == debuginfo.Pointer):
		for i := uint64(0); t.Element.Size > 0 && i < min(t.Size/t.Element.Size, maxArguments); i++ {
			l.add(fmt.Sprintf("%s[%d]", name, i), t.Element, value[i*t.Element.Size:t.Size])
		}
	default:
		a := argument{Argument: report.Argument{Name: name, Type: t.Name, Value: format(t, value[:t.Size])}}
		if t.Size == 8 && (t.Kind == debuginfo.Pointer || t.Kind == debuginfo.Opaque) {
			a.pointer, a.element = mem.Address(littleEndian(value[:8])), t.Element
			a.Buffer = l.bufferAt(a.pointer)
		}
		if l.arguments = append(l.arguments, a); t.Kind == debuginfo.Opaque && t.Size > 8 {
			l.addPointers(name, value[:t.Size])
		}
	}
}

// addPointers lists the words of an unknown structure that point into buffers. Even -g leaves
// out the members of a class that only the host constructs, such as the one that holds Kokkos's Views.
func (l *lister) addPointers(name string, value []byte) {
	for at := 0; at+8 <= len(value); at += 8 {
		if l.bufferAt(mem.Address(littleEndian(value[at:]))) != nil {
			l.add(fmt.Sprintf("%s+%d", name, at), &debuginfo.Type{Kind: debuginfo.Pointer, Size: 8}, value[at:])
		}
	}
}

func (l *lister) bufferAt(pointer mem.Address) *report.Buffer {
	regions := diagnose.Regions(l.heap.SnapshotAt(pointer), pointer)
	if regions == nil {
		return nil
	}
	return &report.Buffer{Offset: int64(pointer - regions[0].Start), Size: regions[0].Size(), Freed: regions[0].Freed.Known}
}

func littleEndian(value []byte) uint64 {
	var word [8]byte
	copy(word[:], value)
	return binary.LittleEndian.Uint64(word[:])
}

func format(t *debuginfo.Type, value []byte) string {
	word, unused := littleEndian(value), max(64-8*len(value), 0)
	switch {
	case t.Kind == debuginfo.Array && t.Element.Size > 0:
		return formatElements(t.Element, value)
	case len(value) > 8 && len(value)%4 == 0:
		return formatElements(&debuginfo.Type{Size: 4}, value)
	case len(value) > 8:
		return formatElements(&debuginfo.Type{Size: 1}, value)
	case t.Kind == debuginfo.Signed:
		return strconv.FormatInt(int64(word<<unused)>>unused, 10)
	case t.Kind == debuginfo.Unsigned:
		return strconv.FormatUint(word, 10)
	case t.Kind == debuginfo.Boolean:
		return strconv.FormatBool(word != 0)
	case t.Kind == debuginfo.Float && len(value) == 2:
		return fmt.Sprint(widen(t.Name, uint16(word)))
	case t.Kind == debuginfo.Float && len(value) == 4:
		return fmt.Sprint(math.Float32frombits(uint32(word)))
	case t.Kind == debuginfo.Float && len(value) == 8:
		return fmt.Sprint(math.Float64frombits(word))
	case t.Kind == debuginfo.Opaque && word < 1<<20: // too low for an address or a float
		return strconv.FormatUint(word, 10)
	}
	return fmt.Sprintf("%#x", word)
}

func formatElements(element *debuginfo.Type, value []byte) string {
	const most = 8
	text := "{"
	for i := range uint64(len(value)) / element.Size {
		if i > 0 {
			text += ", "
		}
		if i == most {
			return text + "...}"
		}
		text += format(element, value[i*element.Size:][:element.Size])
	}
	return text + "}"
}

// widen reads a 16-bit float, which is IEEE's unless its type is __bf16.
func widen(typeName string, bits uint16) float32 {
	const sign, exponent, rebias = 0x8000, 0x7c00, 0x1p112
	if strings.Contains(typeName, "bf") {
		return math.Float32frombits(uint32(bits) << 16)
	}
	wide := uint32(bits&sign)<<16 | uint32(bits&^sign)<<13
	if bits&exponent == exponent { // an infinity or a NaN
		wide |= 0xff << 23
	}
	return math.Float32frombits(wide) * rebias
}
