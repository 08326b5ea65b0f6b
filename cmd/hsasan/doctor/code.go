package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/hsabind/codeobject"
)

// inventory sums a file's code objects for one target. Large libraries have hundreds.
type inventory struct {
	target                          codeobject.Target
	objects, kernels                int
	debug, instrumented, compressed int
}

func (e *examination) listCode() {
	if len(e.program.entries()) == 0 {
		e.add(Note, "no GPU code in it or its libraries; what it loads with dlopen, or compiles as it runs, is not seen here")
	}
	for i, f := range e.program.files {
		if len(f.entries) == 0 {
			continue
		}
		inventories, err := takeInventory(f.entries)
		listing := e.add(OK, "GPU code in %s", f.path)
		for _, inventory := range inventories {
			listing.details(inventory.String())
		}
		if err != nil {
			e.add(Error, "cannot read %v", err).advise(damageAdvice)
		} else if i == 0 && slices.ContainsFunc(inventories, func(v *inventory) bool { return v.debug < v.objects }) {
			e.add(Note, "without debug information, reports name the kernel but not the line").advise("compile with -g")
		}
	}
}

// takeInventory also returns the first error, if any code object was unreadable.
func takeInventory(entries []codeobject.Entry) (inventories []*inventory, firstError error) {
	for _, entry := range entries {
		i := slices.IndexFunc(inventories, func(v *inventory) bool { return v.target == entry.Target })
		if i < 0 {
			i, inventories = len(inventories), append(inventories, &inventory{target: entry.Target})
		}
		if err := inventories[i].add(entry); firstError == nil {
			firstError = err
		}
	}
	return inventories, firstError
}

func (v *inventory) add(entry codeobject.Entry) error {
	v.objects++
	if entry.Compressed() {
		v.compressed++
	}
	return entry.View(func(data []byte) error {
		object, err := codeobject.Parse(data)
		switch {
		case err == nil:
			v.count(object)
		case !errors.Is(err, errors.ErrUnsupported) && !isIntermediate(data):
			return fmt.Errorf("%s: code for %s: %w", entry.Path, entry.Target, err)
		}
		return nil
	})
}

func (v *inventory) count(object *codeobject.Object) {
	v.kernels += len(object.Kernels)
	if object.HasDebugInfo {
		v.debug++
	}
	if object.Instrumented {
		v.instrumented++
	}
}

// isIntermediate recognises LLVM bitcode and SPIR-V, which are compiled later.
func isIntermediate(data []byte) bool {
	start := string(data[:min(4, len(data))])
	return start == "BC\xc0\xde" || start == "\x03\x02\x23\x07"
}

func (v *inventory) String() string {
	parts := []string{
		counted(v.objects, "code object"),
		counted(v.kernels, "kernel"),
		v.share(v.debug, "debug information", "no debug information"),
		v.share(v.instrumented, "instrumented with ASan", "not instrumented"),
	}
	if v.compressed > 0 {
		parts = append(parts, v.share(v.compressed, "compressed", ""))
	}
	return fmt.Sprintf("%s: %s", v.target, strings.Join(parts, ", "))
}

func (v *inventory) share(count int, all, none string) string {
	switch count {
	case 0:
		return none
	case v.objects:
		return all
	}
	return fmt.Sprintf("%s (%d of %d)", all, count, v.objects)
}
