package report

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/hsasan/hsasan/interposer/report/outfile"
	"github.com/hsasan/hsasan/interposer/report/record"
	"github.com/hsasan/hsasan/interposer/report/sarif"
)

// files are the machine-readable outputs. Each record reaches them at once, so that a kill loses none.
type files struct {
	json, sarif, run string
	cutOff           func() bool // whether the text has nowhere to go; may be nil

	log *sarif.File
	// streamed holds the results for a SARIF path that cannot be rewritten, until the end.
	streamed *sarif.Log
}

func (f *files) wanted() bool { return f.json != "" || f.sarif != "" || f.run != "" }

// create makes the files valid before there is a report, and so finds a bad path at the start.
func (f *files) create() error {
	if f.json != "" && f.json == f.sarif {
		return fmt.Errorf("json and sarif both name %s", f.json)
	}
	if outfile.IsStream(f.sarif) {
		f.streamed = sarif.New()
	} else if f.sarif != "" {
		f.log = sarif.NewFile(f.sarif)
	}
	return f.write(nil)
}

func (f *files) write(records []record.Record) error {
	f.tellRun(records)
	var errs []error
	// Opening a named pipe only to close it would end its reader.
	if f.json != "" && (len(records) > 0 || !outfile.IsStream(f.json)) {
		errs = append(errs, named("json", outfile.Append(f.json, record.Lines(records))))
	}
	if f.streamed != nil {
		f.streamed.Add(records)
	} else if f.log != nil {
		errs = append(errs, named("sarif", f.log.Add(records)))
	}
	return errors.Join(errs...)
}

// collected is false on another host too, and once "hsasan run" has ended.
func (f *files) collected() bool {
	_, err := os.Stat(f.run)
	return err == nil
}

func (f *files) tellRun(records []record.Record) {
	if len(records) == 0 || !f.collected() {
		return
	}
	records = slices.Clone(records)
	captured := record.CapturedStderr()
	if f.cutOff != nil && f.cutOff() {
		captured = record.NoStderr
	}
	for i := range records {
		records[i].Captured = captured
	}
	_ = outfile.Append(f.run, record.Lines(records))
}

func (f *files) close() error {
	if f.log != nil {
		return named("sarif", f.log.Close())
	}
	if f.streamed == nil {
		return nil
	}
	text, err := f.streamed.Encode()
	if err == nil {
		err = outfile.Append(f.sarif, text)
	}
	return named("sarif", err)
}

func named(option string, err error) error {
	if err != nil {
		return fmt.Errorf("cannot write the %s file: %w", option, err)
	}
	return nil
}
