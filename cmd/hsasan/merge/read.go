package merge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/hsasan/hsasan/interposer/report/plaintext"
	"github.com/hsasan/hsasan/interposer/report/record"
)

// The limits on input. A list item, such as a frame, takes far more memory than text.
const (
	maxFileBytes   = 256 << 20
	maxFileItems   = 4_000_000
	maxRecordItems = 100_000
)

// ReadFiles reads files, the JSON files of directories, and "-" for the standard input.
// A file named twice counts once. A line that its writer did not finish is only a warning.
func ReadFiles(paths []string, warn func(string)) ([]record.Record, error) {
	var records []record.Record
	seen := make(map[string]bool)
	for _, path := range withDirectoriesListed(paths) {
		if canonical := canonicalPath(path); !seen[canonical] {
			seen[canonical] = true
			more, err := readFile(path, warn)
			if err != nil {
				return nil, err
			}
			records = append(records, more...)
		}
	}
	return records, nil
}

func canonicalPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func withDirectoriesListed(paths []string) []string {
	var files []string
	for _, path := range paths {
		entries, err := os.ReadDir(path)
		if err != nil {
			files = append(files, path)
		}
		for _, entry := range entries {
			if !entry.IsDir() && slices.Contains([]string{".json", ".jsonl"}, filepath.Ext(entry.Name())) {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
	}
	return files
}

func readFile(path string, warn func(string)) ([]record.Record, error) {
	if path == "-" {
		return Read("standard input", os.Stdin, warn)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(path, file, warn)
}

// Read reads one file's records, also as jq leaves them: indented, or in an array.
func Read(name string, input io.Reader, warn func(string)) ([]record.Record, error) {
	data, err := io.ReadAll(io.LimitReader(plaintext.NewReader(input), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", name, maxFileBytes>>20)
	}
	var records []record.Record
	var d decoder
	lineNumber, counted := 1, 0
	for rest := skipSpace(data); len(rest) > 0; rest = skipSpace(rest) {
		more, size, err := d.decode(rest)
		if err != nil {
			position := len(data) - len(rest)
			lineNumber, counted = lineNumber+bytes.Count(data[counted:position], []byte("\n")), position
			line, _, _ := bytes.Cut(rest, []byte("\n"))
			if errors.Is(err, errTooMany) || !isCutShort(line) {
				return nil, fmt.Errorf("%s:%d: %w", name, lineNumber, err)
			}
			warn(fmt.Sprintf("%s:%d: skipped a line that is cut short, as if its writer was killed", name, lineNumber))
			size = len(line)
		}
		records, rest = append(records, more...), rest[size:]
	}
	return records, nil
}

// skipSpace also skips the byte order marks in the middle of files joined by cat.
func skipSpace(data []byte) []byte { return bytes.TrimLeft(data, " \t\r\n\ufeff") }

var lineStart = fmt.Appendf(nil, `{"version":%d,`, record.Version)

// isCutShort recognises the start of a line of ours, and no other JSON.
func isCutShort(line []byte) bool {
	if len(line) < len(lineStart) {
		return len(line) > 1 && bytes.HasPrefix(lineStart, line)
	}
	var value json.RawMessage
	return bytes.HasPrefix(line, lineStart) && errors.Is(json.NewDecoder(bytes.NewReader(line)).Decode(&value), io.ErrUnexpectedEOF)
}

var errTooMany = errors.New("too many frames and other list items")

// decoder counts a file's list items.
type decoder struct{ items int }

// decode reads the first JSON value of data, and returns its size.
func (d *decoder) decode(data []byte) ([]record.Record, int, error) {
	if data[0] != '{' && data[0] != '[' {
		return nil, 0, errors.New("not JSON; give the files that the json option wrote, not text logs")
	}
	most, what := maxRecordItems, "a record"
	if data[0] == '[' || maxFileItems-d.items < most {
		most, what = maxFileItems-d.items, "a file"
	}
	size, items := measure(data, most)
	if d.items += items; items > most {
		return nil, 0, tooMany(what)
	}
	values := make([]json.RawMessage, 1)
	var err error
	if data[0] == '[' {
		err = json.Unmarshal(data[:size], &values)
	} else {
		err = json.Unmarshal(data[:size], &values[0])
	}
	if err != nil {
		return nil, 0, fmt.Errorf("not valid JSON: %w", err)
	}
	var records []record.Record
	for _, value := range values {
		var r record.Record
		if _, items := measure(value, maxRecordItems); items > maxRecordItems {
			return nil, 0, tooMany("a record")
		}
		if err := decodeRecord(value, &r); err != nil {
			return nil, 0, err
		}
		records = append(records, r)
	}
	return records, size, nil
}

func tooMany(what string) error {
	return fmt.Errorf("%w in %s; the limits are %d a record and %d a file", errTooMany, what, maxRecordItems, maxFileItems)
}

func decodeRecord(value []byte, r *record.Record) error {
	var header struct{ Version, Runs json.RawMessage }
	_ = json.Unmarshal(value, &header) // what is no object has no version
	switch {
	case header.Runs != nil:
		return errors.New("this is SARIF; give the files that the json option wrote")
	case header.Version == nil:
		return errors.New("not a record of hsasan's: it has no version")
	case string(header.Version) != fmt.Sprint(record.Version):
		return fmt.Errorf("the format's version is %.20s, and this hsasan reads version %d", header.Version, record.Version)
	}
	if err := json.Unmarshal(value, r); err != nil {
		return fmt.Errorf("not a record of hsasan's: %w", err)
	}
	if r.ID == "" || r.Count < 1 || r.Type != record.TypeRepeats && (r.Type != record.TypeReport || r.Kind == "") {
		return fmt.Errorf("type %.20q, id %.20q, count %d or kind %.40q is missing or wrong", r.Type, r.ID, r.Count, r.Kind)
	}
	return nil
}
