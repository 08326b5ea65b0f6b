package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

// rocBLAS, hipBLASLt and rocSPARSE make their tests from a file of up to millions of cases, which
// takes them minutes to read. We give them an excerpt.
//
// The file holds a C string, a signature, another C string, and then one C structure for each case.
// The signature is such a structure, in which byte i of field k is (89*k)^i, and padding is zero.

// A caseFile is the layout of such a file.
type caseFile struct {
	header     []byte
	recordSize int
	texts      []int // the offsets of the fields that are textSize long
}

const (
	textSize  = 64
	maxHeader = 64 << 10
)

var errCaseFile = errors.New("it is not a file of test cases as we know them")

func parseCaseHeader(start []byte) (caseFile, error) {
	opening, rest, _ := bytes.Cut(start, []byte{0})
	// The closing string is the opening one, with the case of its letters changed.
	end := -1
	for i := 0; end < 0 && i+len(opening) < len(rest); i++ {
		if rest[i+len(opening)] == 0 && bytes.EqualFold(rest[i:i+len(opening)], opening) {
			end = i
		}
	}
	if len(opening) == 0 || end <= 0 {
		return caseFile{}, errCaseFile
	}

	file := caseFile{header: bytes.Clone(start[:2*(len(opening)+1)+end]), recordSize: end}
	signature := rest[:end]
	for offset, mark := 0, byte(0); offset < end; mark += 89 {
		for offset < end && signature[offset] != mark {
			offset++
		}
		size := 0
		for offset+size < end && signature[offset+size] == mark^byte(size) {
			size++
		}
		if size == textSize {
			file.texts = append(file.texts, offset)
		}
		offset += size
	}
	return file, nil
}

// Which of a case's text fields names its routine.
const (
	byFunction = 0
	byName     = 1
)

// excerptCases returns a file with up to each cases of every routine, chosen by the seed.
func excerptCases(from io.Reader, field, each int, s seed, wanted func(routine string) bool) ([]byte, error) {
	reader := bufio.NewReaderSize(from, 1<<20)
	start, _ := reader.Peek(maxHeader)
	file, err := parseCaseHeader(start)
	if err != nil || field >= len(file.texts) {
		return nil, errCaseFile
	}
	_, _ = reader.Discard(len(file.header)) // it has been read

	type candidate struct {
		index  uint64
		rank   float64
		record []byte
	}
	best := map[string][]candidate{} // in order of rank
	record := make([]byte, file.recordSize)
	for index := uint64(0); ; index++ {
		if _, err := io.ReadFull(reader, record); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("case %d: %w", index, err)
		}
		routine, _, _ := bytes.Cut(record[file.texts[field]:][:textSize], []byte{0})
		kept, rank := best[string(routine)], s.rankOf(index)
		place, _ := slices.BinarySearchFunc(kept, rank, func(c candidate, rank float64) int { return cmp.Compare(c.rank, rank) })
		if place < each {
			kept = slices.Insert(kept, place, candidate{index, rank, bytes.Clone(record)})
			best[string(routine)] = kept[:min(each, len(kept))]
		}
	}

	var chosen []candidate
	for routine, kept := range best {
		if wanted(routine) {
			chosen = append(chosen, kept...)
		}
	}
	slices.SortFunc(chosen, func(a, b candidate) int { return cmp.Compare(a.index, b.index) })
	excerpt := file.header
	for _, c := range chosen {
		excerpt = append(excerpt, c.record...)
	}
	return excerpt, nil
}

// writeExcerpt puts an excerpt of a case file of the root at path. It leaves out the checks of bad
// arguments, which launch nothing.
func (w *workspace) writeExcerpt(source, path string, field, each int) error {
	file, err := os.Open(w.inRoot(source))
	if err != nil {
		return err
	}
	defer file.Close()
	if w.routines != nil {
		each *= 10 // for there are few routines to fill the quota from
	}
	excerpt, err := excerptCases(file, field, each, w.seed, func(routine string) bool {
		return !strings.Contains(routine, "bad_arg") && (w.routines == nil || w.routines.MatchString(routine))
	})
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	return os.WriteFile(path, excerpt, 0o644)
}

// caseFields are a case as its program prints it: { function: "gemm", M: 4 }.
type caseFields map[string]string

func parseCase(parameter string) caseFields {
	fields := caseFields{}
	for pair := range strings.SplitSeq(strings.Trim(parameter, "{} \n"), ", ") {
		if key, value, ok := strings.Cut(pair, ": "); ok {
			fields[key] = strings.Trim(value, `"'`)
		}
	}
	return fields
}

// number is a field's value, or otherwise for a field that is not there.
func (f caseFields) number(key string, otherwise float64) float64 {
	if number, err := strconv.ParseFloat(f[key], 64); err == nil {
		return number
	}
	return otherwise
}

// ordinary reports whether a case is one that the library expects to pass on one GPU of any kind.
func (f caseFields) ordinary() bool {
	return slices.Contains([]string{"quick", "pre_checkin", "nightly"}, f["category"])
}
