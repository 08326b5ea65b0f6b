package codeobject

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// ValueKind says what a kernel argument holds, in the metadata's words.
type ValueKind string

// The kinds that the sanitizer looks for. There are many more.
const (
	ByValue              ValueKind = "by_value"
	GlobalBuffer         ValueKind = "global_buffer"
	HiddenHostcallBuffer ValueKind = "hidden_hostcall_buffer"
)

// Hidden reports whether the runtime, and not the program, supplies the argument.
func (k ValueKind) Hidden() bool { return strings.HasPrefix(string(k), "hidden_") }

// Argument is one part of a kernel's kernarg segment.
type Argument struct {
	Offset, Size uint32
	Kind         ValueKind
}

// Arguments lists the kernel's arguments, hidden ones included. GCC describes none.
// The first call for a code object decodes its metadata. It is safe for concurrent use.
func (k *Kernel) Arguments() ([]Argument, error) {
	m := k.metadata
	m.decoded.Do(m.decode)
	return m.arguments[k.Name], m.err
}

// Declaration is an argument as the source has it. Only OpenCL's compiler says so, and it may leave out the name.
type Declaration struct{ Name, Type string }

// Declarations lists those of the kernel's arguments, if it has any. It is safe for concurrent use.
func (k *Kernel) Declarations() []Declaration {
	m := k.metadata
	m.decoded.Do(m.decode)
	return m.declarations[k.Name]
}

// metadata is a code object's MessagePack notes. GCC's objects have one for each source file.
type metadata struct {
	notes [][]byte

	decoded      sync.Once
	arguments    map[string][]Argument
	declarations map[string][]Declaration
	err          error
}

const (
	noteOwner      = "AMDGPU\x00"
	noteMetadata   = 32 // NT_AMDGPU_METADATA
	noteHeaderSize = 12
)

func (m *image) metadata() (*metadata, error) {
	result := &metadata{}
	budget := len(m.data) // overlapping sections must not multiply the copies
	for i := range m.sections {
		if elf.SectionType(m.sections[i].Type) != elf.SHT_NOTE {
			continue
		}
		notes, err := m.content(&m.sections[i])
		if budget -= len(notes); err != nil || budget < 0 {
			return nil, errTruncated
		}
		result.addNotes(notes)
	}
	return result, nil
}

func (m *metadata) addNotes(notes []byte) {
	padded := func(size uint64) uint64 { return (size + 3) &^ 3 }
	for len(notes) >= noteHeaderSize {
		ownerSize, size, kind := uint64(le.Uint32(notes)), uint64(le.Uint32(notes[4:])), le.Uint32(notes[8:])
		start := noteHeaderSize + padded(ownerSize)
		content, err := cut(notes, start, size)
		if err != nil {
			m.err = fmt.Errorf("code object notes: %w", err)
			return
		}
		if kind == noteMetadata && string(notes[noteHeaderSize:][:ownerSize]) == noteOwner {
			m.notes = append(m.notes, bytes.Clone(content))
		}
		notes = notes[min(start+padded(size), uint64(len(notes))):]
	}
}

func (m *metadata) decode() {
	m.arguments, m.declarations = map[string][]Argument{}, map[string][]Declaration{}
	for _, note := range m.notes {
		d := newDecoder(note)
		err := d.fields(func(key []byte) error {
			if string(key) != "amdhsa.kernels" {
				return d.skip()
			}
			return d.elements(func() error { return m.decodeKernel(d) })
		})
		if err != nil {
			m.err = fmt.Errorf("code object metadata: %w", err)
		}
	}
	m.notes = nil
}

func (m *metadata) decodeKernel(d *decoder) error {
	var symbol []byte
	var arguments []Argument
	var declarations []Declaration
	err := d.fields(func(key []byte) (err error) {
		switch string(key) {
		case ".symbol":
			symbol, err = d.text()
			return err
		case ".args":
			return d.elements(func() error {
				argument, declaration, err := decodeArgument(d)
				if arguments = append(arguments, argument); declaration.Type != "" {
					declarations = append(declarations, declaration)
				}
				return err
			})
		default:
			return d.skip()
		}
	})
	if err != nil {
		return err
	}
	name := strings.TrimSuffix(string(symbol), descriptorSuffix)
	if m.arguments[name] = arguments; declarations != nil {
		m.declarations[name] = declarations
	}
	return nil
}

func decodeArgument(d *decoder) (argument Argument, declaration Declaration, err error) {
	var name, typeName []byte
	err = d.fields(func(key []byte) (err error) {
		switch string(key) {
		case ".offset":
			argument.Offset, err = d.DecodeUint32()
		case ".size":
			argument.Size, err = d.DecodeUint32()
		case ".value_kind":
			var kind []byte
			kind, err = d.text()
			argument.Kind = ValueKind(kind)
		case ".name":
			name, err = d.text()
		case ".type_name":
			typeName, err = d.text()
		default:
			err = d.skip()
		}
		return err
	})
	if typeName != nil {
		declaration = Declaration{string(name), string(typeName)}
	}
	return argument, declaration, err
}

// decoder walks MessagePack without reflection, recursion or copies of the keys.
type decoder struct {
	*msgpack.Decoder
	data   []byte
	reader *bytes.Reader
}

func newDecoder(data []byte) *decoder {
	reader := bytes.NewReader(data) // an io.ByteScanner, so that msgpack does not read ahead
	return &decoder{Decoder: msgpack.NewDecoder(reader), data: data, reader: reader}
}

// fields calls value for each key of a map, to consume what follows the key.
func (d *decoder) fields(value func(key []byte) error) error {
	count, err := d.DecodeMapLen()
	for ; err == nil && count > 0; count-- {
		var key []byte
		if key, err = d.text(); err == nil {
			err = value(key)
		}
	}
	return err
}

// elements calls element to consume each element of an array.
func (d *decoder) elements(element func() error) error {
	count, err := d.DecodeArrayLen()
	for ; err == nil && count > 0; count-- {
		err = element()
	}
	return err
}

func (d *decoder) text() ([]byte, error) {
	size, err := d.DecodeBytesLen()
	if err != nil {
		return nil, err
	}
	if size < 0 || size > d.reader.Len() {
		return nil, io.ErrUnexpectedEOF
	}
	text := d.data[len(d.data)-d.reader.Len():][:size]
	_, err = d.reader.Seek(int64(size), io.SeekCurrent)
	return text, err
}

// skip passes one value. msgpack's own Skip recurses, so deep nesting would overflow the stack.
func (d *decoder) skip() error {
	for pending := 1; pending > 0; pending-- {
		code, err := d.PeekCode()
		if err != nil {
			return err
		}
		children := 0
		switch {
		case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
			children, err = d.DecodeMapLen()
			children *= 2
		case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
			children, err = d.DecodeArrayLen()
		case msgpcode.IsString(code), msgpcode.IsBin(code):
			_, err = d.text()
		case msgpcode.IsExt(code):
			err = fmt.Errorf("unexpected MessagePack extension %#x", code)
		default:
			err = d.Skip()
		}
		if err != nil {
			return err
		}
		pending += children
	}
	return nil
}
