// Package record declares the JSON Lines format, which docs/reports.md describes.
// Within a version, fields are added but never changed.
package record

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
)

// Version is the format's version, which every line carries.
const Version = 1

// Type says what a line holds.
type Type string

// The types of line.
const (
	TypeReport  Type = "report"  // a bug's first occurrence in a process
	TypeRepeats Type = "repeats" // how often it came again, written when the process ends
)

// Address is an address or offset in hexadecimal, since JSON readers round large numbers.
type Address string

// Record is one line.
type Record struct {
	Version int     `json:"version"`
	Type    Type    `json:"type"`
	ID      string  `json:"id"`    // the same for the same bug in any process
	Count   int     `json:"count"` // the occurrences that this line adds
	Process Process `json:"process"`

	// Unsupported says that this is no bug, but a reason why the program could not be checked.
	Unsupported bool `json:"unsupported,omitempty"`

	Kind     string `json:"kind,omitempty"`
	Summary  string `json:"summary,omitempty"`
	Message  string `json:"message,omitempty"`
	Location *Frame `json:"location,omitempty"`

	Address  Address          `json:"address,omitempty"`
	Access   *Access          `json:"access,omitempty"`
	Label    string           `json:"label,omitempty"`
	Overlap  []Range          `json:"overlap,omitempty"`
	Leak     *Leak            `json:"leak,omitempty"`
	GPU      string           `json:"gpu,omitempty"`
	Lane     *Lane            `json:"lane,omitempty"`
	Stream   string           `json:"stream,omitempty"`
	Thread   *uint32          `json:"thread,omitempty"`
	Stack    []Frame          `json:"stack,omitempty"`
	Kernel   *Kernel          `json:"kernel,omitempty"`
	Previous []PreviousAccess `json:"previous,omitempty"`
	Suspects []Kernel         `json:"suspects,omitempty"`
	Noticed  *Trace           `json:"noticed,omitempty"`
	Regions  []Region         `json:"regions,omitempty"`
	Hints    []string         `json:"hints,omitempty"`

	Dispatch     *Dispatch     `json:"dispatch,omitempty"`
	Instructions []Instruction `json:"instructions,omitempty"`
	Waves        []Waves       `json:"waves,omitempty"`

	Suppression string `json:"suppression,omitempty"`
	Text        string `json:"text,omitempty"`

	// Captured identifies the nameless file that took the process's stderr. Only the RunVariable file has it.
	Captured string `json:"captured,omitempty"`
}

// Explanation is the message with the hints, for what is Unsupported: those say what would work.
func (r *Record) Explanation() string {
	message, _, _ := strings.Cut(cmp.Or(r.Message, r.Kind), "\n")
	return strings.Join(append([]string{strings.TrimSuffix(message, ".") + "."}, r.Hints...), " ")
}

// Frame is one function of a stack.
type Frame struct {
	PC       Address `json:"pc"`
	Function string  `json:"function,omitempty"`
	File     string  `json:"file,omitempty"`
	Line     int     `json:"line,omitempty"`
	Column   int     `json:"column,omitempty"`
	Module   string  `json:"module,omitempty"`
	Offset   Address `json:"offset,omitempty"`
	Runtime  bool    `json:"runtime,omitempty"`

	Framework bool   `json:"framework,omitempty"`
	Python    bool   `json:"python,omitempty"`
	Source    string `json:"source,omitempty"` // the text of the line, for code that is in no file
}

// Trace is something that a host thread did, or a work-item if Lane is set.
type Trace struct {
	Thread uint32  `json:"thread"`
	Lane   *Lane   `json:"lane,omitempty"`
	Stack  []Frame `json:"stack,omitempty"`
}

// Access is a read or a write.
type Access struct {
	Direction string  `json:"direction"`
	Address   Address `json:"address"`
	Size      uint64  `json:"size,omitempty"`
}

// PreviousAccess is an access that the record's own conflicts with. Its fields mean what Record's do.
type PreviousAccess struct {
	Title  string  `json:"title,omitempty"`
	Access *Access `json:"access,omitempty"`
	Label  string  `json:"label,omitempty"`
	GPU    string  `json:"gpu,omitempty"`
	Lane   *Lane   `json:"lane,omitempty"`
	Stream string  `json:"stream,omitempty"`
	Thread *uint32 `json:"thread,omitempty"`
	Stack  []Frame `json:"stack,omitempty"`
	Kernel *Kernel `json:"kernel,omitempty"`
}

// Range is a half-open interval of addresses.
type Range struct {
	Start Address `json:"start"`
	End   Address `json:"end"`
}

// Leak is the live allocations that share the record's stack.
type Leak struct {
	Bytes       uint64 `json:"bytes"`
	Allocations int    `json:"allocations"`
	Memory      string `json:"memory,omitempty"`
	Pinned      bool   `json:"pinned,omitempty"`
}

// Lane is the work-item that made an access.
type Lane struct {
	Workgroup [3]uint32 `json:"workgroup"`
	WorkItem  [3]uint32 `json:"work_item"`
	Others    int       `json:"others,omitempty"`
}

// Kernel is one launch of a kernel.
type Kernel struct {
	Name   string `json:"name"`
	Label  string `json:"label,omitempty"`
	Launch *Trace `json:"launch,omitempty"`
}

// Region is the memory that an address is in or beside.
type Region struct {
	Address   Address `json:"address"`
	Start     Address `json:"start"`
	Size      uint64  `json:"size"`
	Offset    int64   `json:"offset"` // of Address from Start
	Global    string  `json:"global,omitempty"`
	Memory    string  `json:"memory,omitempty"`
	Pinned    bool    `json:"pinned,omitempty"`
	Allocated *Trace  `json:"allocated,omitempty"`
	Freed     *Trace  `json:"freed,omitempty"`

	Variable *Variable `json:"variable,omitempty"`
}

// Lines encodes records, one a line.
func Lines(records []Record) []byte {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for i := range records {
		_ = encoder.Encode(&records[i]) // these types always encode
	}
	return lines.Bytes()
}
