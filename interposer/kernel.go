package interposer

import (
	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/symbolize"
)

// kernel is an entry point that has been launched.
type kernel struct {
	*codeobject.Kernel
	object    *codeObject
	arguments *argumentLayout
}

// displayName is what reports call a kernel, which may be nil.
func (k *kernel) displayName() string {
	if k == nil {
		return "(unknown kernel)"
	}
	return symbolize.Demangle(k.Name)
}

// argumentLayout gives offsets into the kernarg segment.
type argumentLayout struct {
	pointers []Address
	words    []Address // of other arguments, which may be structs that hold pointers
	hostcall []Address
	size     uint64 // of the arguments that the source declares, or 0 if the code does not say
}

func (all codeObjects) kernelAt(descriptor Address) *kernel {
	object, _ := all.around(descriptor)
	if object == nil {
		return nil
	}
	k := object.kernels[descriptor]
	if k == nil {
		if found := object.KernelAt(codeobject.Address(descriptor - object.delta)); found != nil {
			k = &kernel{Kernel: found, object: object}
			object.kernels[descriptor] = k
		}
	}
	return k
}

// layout is worked out at the first launch, under mu.
func (k *kernel) layout() *argumentLayout {
	const word, mostWords = 8, 512
	if k.arguments != nil {
		return k.arguments
	}
	k.arguments = &argumentLayout{}
	arguments, _ := k.Arguments()
	for _, argument := range arguments {
		if !argument.Kind.Hidden() {
			k.arguments.size = max(k.arguments.size, uint64(argument.Offset)+uint64(argument.Size))
		}
	}
	if len(arguments) == 0 {
		arguments = []codeobject.Argument{{Size: k.KernargSize, Kind: codeobject.ByValue}}
	}
	for _, argument := range arguments {
		offset := Address(argument.Offset)
		switch argument.Kind {
		case codeobject.GlobalBuffer:
			k.arguments.pointers = append(k.arguments.pointers, offset)
		case codeobject.HiddenHostcallBuffer:
			k.arguments.hostcall = append(k.arguments.hostcall, offset)
		case codeobject.ByValue:
			for at := roundUp(offset, word); at+word <= offset+Address(min(argument.Size, mostWords*word)); at += word {
				k.arguments.words = append(k.arguments.words, at)
			}
		}
	}
	return k.arguments
}
