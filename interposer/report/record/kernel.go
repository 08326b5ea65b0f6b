package record

// Dispatch is how a kernel was launched.
type Dispatch struct {
	Grid       [3]uint32  `json:"grid"` // in workgroups
	Workgroup  [3]uint32  `json:"workgroup"`
	DynamicLDS uint32     `json:"dynamic_lds,omitempty"`
	Arguments  []Argument `json:"arguments,omitempty"`
}

// Argument is one of a kernel's, or a member of one that is a structure.
type Argument struct {
	Name   string  `json:"name"`
	Type   string  `json:"type,omitempty"`
	Value  string  `json:"value"`
	Buffer *Buffer `json:"buffer,omitempty"`
}

// Buffer is what a pointer points into.
type Buffer struct {
	Offset int64  `json:"offset"`
	Size   uint64 `json:"size"`
	Freed  bool   `json:"freed,omitempty"`
}

// Variable is what the source calls the memory at an address, or the nearest to it.
type Variable struct {
	Name     string `json:"name,omitempty"`
	Storage  string `json:"storage,omitempty"`
	Type     string `json:"type,omitempty"`
	Offset   int64  `json:"offset"`
	Size     uint64 `json:"size"`
	Element  *int64 `json:"element,omitempty"`
	Elements uint64 `json:"elements,omitempty"`
	Nearest  bool   `json:"nearest,omitempty"`
}

// Instruction is a line of disassembly.
type Instruction struct {
	PC   Address `json:"pc"`
	Text string  `json:"text"`
}

// Waves is those of a running kernel that are at one place, doing the same.
type Waves struct {
	Count    int     `json:"count"`
	Activity string  `json:"activity"`
	Lane     Lane    `json:"lane"`
	Stack    []Frame `json:"stack,omitempty"`
	Address  Address `json:"address,omitempty"`
	Memory   string  `json:"memory,omitempty"`
	Value    Address `json:"value,omitempty"`
}
