package sarif

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/hsasan/hsasan/interposer/report/outfile"
	"github.com/hsasan/hsasan/interposer/report/record"
)

// The results come last in a file, so a new one changes only its end. No JSON string holds a line
// break, so these marks are found without parsing.
const (
	resultIndent = "        "
	resultsMark  = "\n      \"results\": [\n"
	idMark       = "\n" + resultIndent + `    "hsasan/v1": "`
	resultEnd    = "\n" + resultIndent + "}"
	ending       = "\n      ]\n    }\n  ]\n}\n"

	// smallFile is the size up to which a file is simply parsed and written anew.
	smallFile = 64 << 10
)

// File adds to a log that other processes may share, and that is whole whenever one of them is killed.
// A new bug costs the same however many the log has.
type File struct {
	out outfile.Growing

	// What is known of the file, up to the end of the last result that was read.
	header []byte
	ids    map[string]bool
	read   int64
	last   []byte // from that result's id on

	counts []record.Record // of bugs that a large file has already, which wait for Close
}

// NewFile does not touch the file.
func NewFile(path string) *File { return &File{out: outfile.Growing{Path: path}} }

// Update adds records to the log in a file. A file that holds anything else is started afresh.
func Update(path string, records []record.Record) error {
	file := NewFile(path)
	return errors.Join(file.Add(records), file.Close())
}

// Add makes the file a valid log, with a result for each of the records' bugs.
func (f *File) Add(records []record.Record) error {
	return f.out.Locked(func(file *os.File, size int64) error {
		if size <= smallFile || !f.catchUp(file, size, len(records) > 0) || slices.ContainsFunc(records, f.changesHeader) {
			return f.rewrite(file, records)
		}
		var added []byte
		for i := range records {
			if r := &records[i]; f.ids[r.ID] || r.Type != record.TypeReport {
				f.counts = append(f.counts, *r)
			} else {
				result := newResult(r)
				result.count(r)
				added, f.ids[r.ID] = slices.Concat(added, []byte(",\n"+resultIndent), indented(result, resultIndent)), true
			}
		}
		if added == nil {
			return nil
		}
		return f.out.ReplaceEnd(file, size-int64(len(ending)), append(added, ending...))
	})
}

// Close writes the counts that have waited.
func (f *File) Close() error {
	if len(f.counts) == 0 {
		return f.out.Close()
	}
	return f.out.Locked(func(file *os.File, _ int64) error { return f.rewrite(file, nil) })
}

func (f *File) changesHeader(r record.Record) bool {
	return r.Unsupported || r.Type == record.TypeReport && !f.headerHas("id", r.Kind)
}

func (f *File) headerHas(key, value string) bool {
	return bytes.Contains(f.header, fmt.Appendf(nil, "%q: %s", key, indented(value, "")))
}

// catchUp reports whether the file has our layout and a result. If asked, it reads the ids that are new.
func (f *File) catchUp(file *os.File, size int64, wantIDs bool) bool {
	end := size - int64(len(ending))
	if string(readAt(file, end, size)) != ending {
		return false
	}
	if !wantIDs {
		return true
	}
	// Results keep their order, so if the last one is where it was, the same ones are before it.
	if f.read == 0 || f.read > end || !bytes.Equal(readAt(file, f.read-int64(len(f.last)), f.read), f.last) {
		f.ids, f.read = map[string]bool{}, 0
	}
	text := readAt(file, f.read, end)
	if f.read == 0 {
		f.header = bytes.Clone(text[:max(0, bytes.Index(text, []byte(resultsMark)))])
	}
	for found := true; found; {
		if _, text, found = bytes.Cut(text, []byte(idMark)); found {
			id, _, _ := bytes.Cut(text, []byte(`"`))
			f.ids[string(id)], f.last = true, text
		}
	}
	f.read, f.last = end, bytes.Clone(f.last)
	return len(f.ids) > 0 && f.headerHas("name", toolName)
}

func readAt(file *os.File, start, end int64) []byte {
	data := make([]byte, end-start)
	n, _ := file.ReadAt(data, start) // what is short matches nothing
	return data[:n]
}

func (f *File) rewrite(file *os.File, records []record.Record) error {
	f.read = 0
	return f.out.Rewrite(file, func(old []byte) ([]byte, error) {
		log := parse(old)
		log.Add(slices.Concat(f.counts, records))
		f.counts = nil
		return log.Encode()
	})
}

// parse also takes a file whose last result is cut short, as a kill can leave one that had to be changed in place.
func parse(text []byte) *Log {
	whole := text[:max(0, bytes.LastIndex(text, []byte(resultEnd)))]
	for _, candidate := range [][]byte{text, slices.Concat(whole, []byte(resultEnd+ending))} {
		if log := new(Log); json.Unmarshal(candidate, log) == nil && log.Runs[0].Tool.Driver.Name == toolName {
			return log
		}
	}
	return New()
}
