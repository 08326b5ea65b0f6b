package inspect

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/internal/pattern"
	"github.com/hsasan/hsasan/interposer/internal/debuginfo"
)

// parametersOf takes the types of a function's parameters from its demangled name. Only the built-in ones get a size.
func parametersOf(function string) (parameters []debuginfo.Variable) {
	if pattern.WithoutParameters(function) == function || !strings.HasSuffix(function, ")") {
		return nil
	}
	depth, end := 0, len(function)-1
	for i := end - 1; i >= 0 && depth >= 0; i-- {
		switch function[i] {
		case ')', '>', ']', '}':
			depth++
		case '(', '<', '[', '{':
			depth--
		}
		if depth < 0 || depth == 0 && function[i] == ',' {
			parameters, end = append(parameters, debuginfo.Variable{Type: typeNamed(function[i+1 : end])}), i
		}
	}
	slices.Reverse(parameters)
	return parameters
}

func parametersIn(declarations []codeobject.Declaration) (parameters []debuginfo.Variable) {
	for _, d := range declarations {
		parameters = append(parameters, debuginfo.Variable{Name: d.Name, Type: typeNamed(d.Type)})
	}
	return parameters
}

// vectorName matches OpenCL's vectors, such as float4.
var vectorName = regexp.MustCompile(`^([a-z]+)(2|3|4|8|16)$`)

func typeNamed(name string) *debuginfo.Type {
	name = strings.TrimSpace(name)
	for _, qualifier := range []string{" restrict", " volatile", " const"} {
		name = strings.TrimSuffix(name, qualifier)
	}
	if element, ok := strings.CutSuffix(name, "*"); ok {
		return &debuginfo.Type{Name: name, Kind: debuginfo.Pointer, Size: 8, Element: typeNamed(element)}
	}
	if parts := vectorName.FindStringSubmatch(name); parts != nil {
		element := typeNamed(parts[1])
		length, _ := strconv.ParseUint(parts[2], 10, 8)
		return &debuginfo.Type{Name: name, Kind: debuginfo.Array, Size: element.Size * (length + length%2), Element: element} // three take the room of four
	}
	t := &debuginfo.Type{Name: name, Kind: debuginfo.Signed}
	base, unsigned := strings.CutPrefix(name, "unsigned ")
	if !unsigned {
		base, unsigned = strings.CutPrefix(name, "u") // OpenCL's uint
	}
	t.Size = map[string]uint64{"bool": 1, "char": 1, "signed char": 1, "short": 2, "int": 4, "long": 8, "long long": 8, "float": 4, "double": 8}[base]
	switch {
	case unsigned:
		t.Kind = debuginfo.Unsigned
	case base == "bool":
		t.Kind = debuginfo.Boolean
	case base == "float" || base == "double":
		t.Kind = debuginfo.Float
	}
	return t
}
