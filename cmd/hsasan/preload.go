package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hsasan/hsasan/interposer/options"
)

const (
	libraryName     = "libhsasan.so"
	libraryVariable = "HSASAN_LIBRARY"

	// preloadSpecials are what LD_PRELOAD splits on or expands. It has no quoting.
	preloadSpecials = " \t\n:$"
)

// findLibrary looks beside the command, as in build/, and in its prefix, wherever that now is.
func findLibrary() (string, error) {
	if path := os.Getenv(libraryVariable); path != "" {
		if _, err := os.Stat(path); err != nil {
			return "", fmt.Errorf("%s: %w", libraryVariable, err)
		}
		return filepath.Abs(path)
	}
	executable, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find %s; set %s to its path: %w", libraryName, libraryVariable, err)
	}
	bin := filepath.Dir(executable)
	places := []string{bin, filepath.Join(bin, "..", "lib")}
	for _, directory := range places {
		path := filepath.Join(directory, libraryName)
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not in %s; install it there, or set %s to its path",
		libraryName, strings.Join(places, " or "), libraryVariable)
}

// makeScratch makes the run's private directory, at a path that LD_PRELOAD can name.
func makeScratch() (string, error) {
	var errs []error
	for _, parent := range []string{os.TempDir(), "/tmp", "/dev/shm"} {
		if !filepath.IsAbs(parent) || strings.ContainsAny(parent, preloadSpecials) {
			continue
		}
		scratch, err := os.MkdirTemp(parent, "hsasan-")
		if err == nil {
			// A child that drops its privileges must still reach the library's link.
			return scratch, os.Chmod(scratch, 0o711)
		}
		errs = append(errs, err)
	}
	return "", fmt.Errorf("no temporary directory is writable; set TMPDIR: %w", errors.Join(errs...))
}

// exportPreload puts the library first, through a link in scratch if its own path would be split.
func exportPreload(library, scratch string) error {
	if strings.ContainsAny(library, preloadSpecials) {
		link := filepath.Join(scratch, libraryName)
		if err := os.Symlink(library, link); err != nil {
			return err
		}
		library = link
	}
	entries := []string{library}
	for entry := range strings.FieldsFuncSeq(os.Getenv("LD_PRELOAD"), func(r rune) bool { return r == ' ' || r == ':' }) {
		// An outer "hsasan run" may have put another copy there.
		if filepath.Base(entry) != libraryName {
			entries = append(entries, entry)
		}
	}
	// ASan's shared runtime otherwise refuses to start with a library before it.
	asan := strings.TrimSuffix("verify_asan_link_order=0:"+os.Getenv(options.ASanVariable), ":")
	return errors.Join(os.Setenv("LD_PRELOAD", strings.Join(entries, ":")), os.Setenv(options.ASanVariable, asan))
}
