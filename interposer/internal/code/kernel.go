package code

import (
	"strings"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/symbolize"
)

// Kernel is an entry point that has been launched. It does not change.
type Kernel struct {
	*codeobject.Kernel
	Object *Object
	Layout Layout
}

// Layout gives offsets into the kernarg segment.
type Layout struct {
	Pointers []mem.Address
	Words    []mem.Address // of other arguments, which may be structs that hold pointers
	Hostcall []mem.Address
	Size     uint64 // of the arguments that the source declares, or 0 if the code does not say
	Read     uint64 // how many bytes hold the pointers, the words and the small arguments
}

// DisplayName is what reports call a kernel, which may be nil.
func (k *Kernel) DisplayName() string {
	if k == nil {
		return "(unknown kernel)"
	}
	return symbolize.Demangle(k.Name)
}

// Instrumented reports whether a kernel, which may be nil, was built with -fsanitize=address.
func (k *Kernel) Instrumented() bool { return k != nil && k.Object.Instrumented }

// IsHIPs reports whether a kernel, which may be nil, is one with which HIP makes copies and fills.
func (k *Kernel) IsHIPs() bool { return k != nil && strings.HasPrefix(k.Name, "__amd_rocclr_") }

// KernelAt returns the kernel with a descriptor, or nil.
func (s *Set) KernelAt(descriptor mem.Address) *Kernel {
	o := s.At(descriptor)
	if o == nil {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	k := o.kernels[descriptor]
	if k == nil {
		found := o.KernelAt(codeobject.Address(descriptor - o.Delta))
		if found == nil {
			return nil
		}
		if o.kernels == nil {
			o.kernels = map[mem.Address]*Kernel{}
		}
		k = &Kernel{found, o, layoutOf(found)}
		o.kernels[descriptor] = k
	}
	return k
}

func layoutOf(k *codeobject.Kernel) (layout Layout) {
	const word, mostWords, mostBytes = 8, 512, 64 << 10
	arguments, _ := k.Arguments()
	for _, argument := range arguments {
		if !argument.Kind.Hidden() {
			layout.Size = max(layout.Size, uint64(argument.Offset)+uint64(argument.Size))
		}
	}
	if len(arguments) == 0 {
		arguments = []codeobject.Argument{{Size: k.KernargSize, Kind: codeobject.ByValue}}
	}
	for _, argument := range arguments {
		offset := mem.Address(argument.Offset)
		if offset > mostBytes {
			continue
		}
		switch argument.Kind {
		case codeobject.GlobalBuffer:
			layout.Pointers, layout.Read = append(layout.Pointers, offset), max(layout.Read, uint64(offset+word))
		case codeobject.HiddenHostcallBuffer:
			layout.Hostcall = append(layout.Hostcall, offset)
		case codeobject.ByValue:
			end := offset + mem.Address(min(argument.Size, mostWords*word))
			layout.Read = max(layout.Read, uint64(end))
			for at := mem.RoundUp(offset, word); at+word <= end; at += word {
				layout.Words = append(layout.Words, at)
			}
		}
	}
	return layout
}
