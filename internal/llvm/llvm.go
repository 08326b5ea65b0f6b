// Package llvm runs LLVM's assembler and disassembler, from which the opcode table is
// generated and against which the decoder is tested.
package llvm

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The programs that this package runs.
const (
	Assembler    = "llvm-mc-22"
	Disassembler = "llvm-objdump-22"
)

// Machine is an architecture, and the size of wave that its code is for.
type Machine struct {
	Arch     string
	WaveSize int
}

// features has the halves of registers named as hardware has them, whatever LLVM's default is.
func (m Machine) features() string {
	features := fmt.Sprint("+wavefrontsize", m.WaveSize)
	if strings.HasPrefix(m.Arch, "gfx11") || strings.HasPrefix(m.Arch, "gfx12") {
		features += ",+real-true16"
	}
	return features
}

// Line is one disassembled instruction.
type Line struct {
	Address uint64
	Code    []byte
	Text    string
}

// Objdump disassembles the code of an ELF file, leaving out what is not an instruction.
func Objdump(machine Machine, path string) ([]Line, error) {
	out, err := exec.Command(Disassembler, "-d", "-z", "--mcpu="+machine.Arch, "--mattr="+machine.features(), path).Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", Disassembler, path, err)
	}
	var lines []Line
	for row := range strings.Lines(string(out)) {
		if line, ok := parseRow(row); ok {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

// parseRow reads "\ttext // address: word word".
func parseRow(row string) (Line, bool) {
	text, comment, _ := strings.Cut(row, "// ")
	address, words, ok := strings.Cut(comment, ": ")
	line := Line{Text: strings.Join(strings.Fields(text), " ")}
	if !ok || line.Text == "" || line.Text[0] == '.' {
		return line, false
	}
	line.Address, _ = strconv.ParseUint(address, 16, 64)
	for word := range strings.FieldsSeq(words) {
		value, err := strconv.ParseUint(word, 16, 32)
		if err != nil {
			break
		}
		line.Code = binary.LittleEndian.AppendUint32(line.Code, uint32(value))
	}
	return line, true
}

// Disassemble decodes each code by itself. One that is no instruction gets an empty Line.
func Disassemble(machine Machine, codes [][]byte) ([]Line, error) {
	// Zeros after each code bring the disassembler back into step.
	const stride = 24
	var source bytes.Buffer
	for _, code := range codes {
		padded := append(slices.Clone(code), make([]byte, stride-len(code))...)
		for word := range slices.Chunk(padded, 4) {
			fmt.Fprintf(&source, ".long %d\n", binary.LittleEndian.Uint32(word))
		}
	}
	dir, err := os.MkdirTemp("", "isa")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	object := filepath.Join(dir, "words.o")
	assemble := assembler(machine, "-filetype=obj", "-o", object)
	assemble.Stdin = &source
	if out, err := assemble.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w: %s", Assembler, err, out)
	}
	all, err := Objdump(machine, object)
	lines := make([]Line, len(codes))
	for _, line := range all {
		if line.Address%stride == 0 {
			lines[line.Address/stride] = line
		}
	}
	return lines, err
}

// Assemble encodes each text by itself. One that the assembler refuses gets nil.
func Assemble(machine Machine, texts []string) ([][]byte, error) {
	var source bytes.Buffer
	for i, text := range texts {
		fmt.Fprintf(&source, "line%d:\n%s\n", i, text)
	}
	assemble := assembler(machine, "-show-encoding")
	assemble.Stdin = &source
	out, err := assemble.Output()
	if len(out) == 0 {
		return nil, fmt.Errorf("%s: %w", Assembler, err)
	}
	codes := make([][]byte, len(texts))
	current := 0
	for row := range strings.Lines(string(out)) {
		if label, ok := strings.CutPrefix(row, "line"); ok {
			current, _ = strconv.Atoi(strings.TrimRight(label, ":\n"))
		} else if _, list, ok := strings.Cut(row, "encoding: ["); ok {
			for item := range strings.SplitSeq(strings.TrimRight(list, "]\n"), ",") {
				value, _ := strconv.ParseUint(item, 0, 8)
				codes[current] = append(codes[current], byte(value))
			}
		}
	}
	return codes, nil
}

func assembler(machine Machine, args ...string) *exec.Cmd {
	return exec.Command(Assembler, append([]string{"-triple=amdgcn-amd-amdhsa", "-mcpu=" + machine.Arch, "-mattr=" + machine.features()}, args...)...)
}
