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
	"strconv"
	"strings"
)

// The programs that this package runs.
const (
	Assembler    = "llvm-mc-19"
	Disassembler = "llvm-objdump-19"
)

// Line is one disassembled instruction.
type Line struct {
	Address uint64
	Code    []byte
	Text    string
}

// Objdump disassembles the code of an ELF file, leaving out what is not an instruction.
func Objdump(arch, path string) ([]Line, error) {
	out, err := exec.Command(Disassembler, "-d", "-z", "--mcpu="+arch, path).Output()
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

// Disassemble decodes each word by itself. One that is no instruction gets an empty Line.
func Disassemble(arch string, words []uint64) ([]Line, error) {
	// Four zero bytes, a whole instruction, after each word bring the disassembler back into step.
	const stride = 12
	var source bytes.Buffer
	for _, word := range words {
		fmt.Fprintf(&source, ".quad %#x\n.long 0\n", word)
	}
	dir, err := os.MkdirTemp("", "isa")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	object := filepath.Join(dir, "words.o")
	assemble := assembler(arch, "-filetype=obj", "-o", object)
	assemble.Stdin = &source
	if out, err := assemble.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w: %s", Assembler, err, out)
	}
	all, err := Objdump(arch, object)
	lines := make([]Line, len(words))
	for _, line := range all {
		if line.Address%stride == 0 {
			lines[line.Address/stride] = line
		}
	}
	return lines, err
}

// Assemble encodes each text by itself. One that the assembler refuses gets nil.
func Assemble(arch string, texts []string) ([][]byte, error) {
	var source bytes.Buffer
	for i, text := range texts {
		fmt.Fprintf(&source, "line%d:\n%s\n", i, text)
	}
	assemble := assembler(arch, "-show-encoding")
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

func assembler(arch string, args ...string) *exec.Cmd {
	return exec.Command(Assembler, append([]string{"-triple=amdgcn-amd-amdhsa", "-mcpu=" + arch}, args...)...)
}
