package codeobject

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrUnknownFormat is for a file that cannot hold code objects, such as a script.
var ErrUnknownFormat = errors.New("not an ELF file or an offload bundle")

// Entry is a code object in a file.
type Entry struct {
	Path   string
	Target Target
	Size   uint64
	// Bundle is the file offset of the bundle that holds the entry, or of the entry itself if
	// it is bare. A runtime loads one entry of each bundle.
	Bundle uint64

	offset     uint64 // in the file, or in the decompressed bundle
	compressed *stream
	bare       bool
}

// Compressed reports whether the entry is in a compressed bundle.
func (e Entry) Compressed() bool { return e.compressed != nil }

// Bytes reads the code object, for Parse.
func (e Entry) Bytes() ([]byte, error) {
	file, _, err := openRegular(e.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := e.read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: code for %s at %#x: %w", e.Path, e.Target, e.Bundle, err)
	}
	return data, nil
}

// View is Bytes for a caller that looks at only part of a large object: it maps the file where
// it can. The data is read-only, and valid until use returns.
func (e Entry) View(use func(data []byte) error) error {
	if e.compressed == nil {
		if mapping, err := mapFile(e.Path); err == nil {
			defer func() { _ = unix.Munmap(mapping) }()
			if data, err := cut(mapping, e.offset, e.Size); err == nil {
				return use(data)
			}
		}
	}
	data, err := e.Bytes()
	if err != nil {
		return err
	}
	return use(data)
}

func mapFile(path string) ([]byte, error) {
	file, size, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_PRIVATE)
}

func (e Entry) read(file io.ReaderAt) ([]byte, error) {
	if e.compressed == nil {
		data := make([]byte, e.Size)
		return data, readFull(window(file, e.offset, e.Size), data)
	}
	plain, err := e.compressed.open(file)
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	var data bytes.Buffer // grows with what is really there, whatever the table says
	if _, err = io.CopyN(io.Discard, plain, int64(e.offset)); err == nil {
		_, err = io.CopyN(&data, plain, int64(e.Size))
	}
	return data.Bytes(), err
}

// InFile lists the code objects of a program, library, object file, offload bundle or code
// object, reading only their tables. After an error it still returns those that it had found.
func InFile(path string) ([]Entry, error) {
	file, size, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	entries, err := list(file, size)
	for i := range entries {
		entries[i].Path = path
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return entries, err
}

// InProgram lists the code objects of a program and of the libraries that it is linked with.
// A file that cannot be read adds to the error, and does not hide the others' entries.
func InProgram(path string, getenv func(string) string) ([]Entry, error) {
	entries, err := InFile(path)
	libraries, _ := Libraries(path, getenv) // InFile has said why the program is unreadable
	for _, library := range libraries {
		if library.Path != "" {
			more, libraryErr := InFile(library.Path)
			entries, err = append(entries, more...), errors.Join(err, libraryErr)
		}
	}
	return entries, err
}

// InImage lists the code objects of the one bundle or code object that starts an image of unknown size,
// as hipModuleLoadData takes it. The entries say what it was built for, but have no file to be read from.
func InImage(image io.ReaderAt) ([]Entry, error) {
	const unknownSize = 1 << 40
	raw := make([]byte, len(bundleMagic))
	if err := readFull(window(image, 0, unknownSize), raw); err != nil {
		return nil, err
	}
	s := &scanner{file: image}
	var entries []Entry
	var err error
	switch start := string(raw); {
	case start == bundleMagic:
		entries, _, err = s.plainBundle(0, unknownSize)
	case strings.HasPrefix(start, compressedMagic):
		entries, _, err = s.compressedBundle(0, unknownSize)
	case strings.HasPrefix(start, elfMagic):
		entries, _ = s.bareObject(0, unknownSize)
	default:
		err = ErrUnknownFormat
	}
	return entries, err
}

func list(file io.ReaderAt, size uint64) ([]Entry, error) {
	raw := make([]byte, min(uint64(len(bundleMagic)), size))
	if err := readFull(window(file, 0, size), raw); err != nil {
		return nil, err
	}
	s := &scanner{file: file}
	var err error
	switch start := string(raw); {
	case start == bundleMagic, strings.HasPrefix(start, compressedMagic):
		err = s.scan(0, size, bundleMagic, compressedMagic)
	case strings.HasPrefix(start, elfMagic):
		if err = s.scan(0, size, elfMagic); err == nil && len(s.entries) == 0 {
			err = errTruncated
		}
	case strings.HasPrefix(start, elf.ELFMAG):
		err = s.scanHost(size)
	default:
		err = ErrUnknownFormat
	}
	return s.entries, err
}

// scanHost looks where compilers put device code in a host ELF file.
func (s *scanner) scanHost(size uint64) error {
	host, err := elf.NewFile(s.file)
	if err != nil {
		return fmt.Errorf("damaged ELF file: %w", err)
	}
	places := map[string][]string{
		".hip_fatbin":      {bundleMagic, compressedMagic},
		".llvm.offloading": {elfMagic}, // each version of LLVM's container holds bare code objects
	}
	// GCC, and LLVM before it had that section, keep OpenMP's images among ordinary data.
	if host.Section(".gnu.offload_funcs") != nil ||
		host.Section("omp_offloading_entries") != nil && host.Section(".llvm.offloading") == nil {
		places[".data"], places[".rodata"] = []string{elfMagic}, []string{elfMagic}
	}
	for _, section := range host.Sections {
		magics := places[section.Name]
		if magics == nil || section.Type == elf.SHT_NOBITS {
			continue
		}
		if !fits(section.Offset, section.FileSize, size) {
			return fmt.Errorf("section %s lies past the end", section.Name)
		}
		if err := s.scan(section.Offset, section.Offset+section.FileSize, magics...); err != nil {
			return err
		}
		delete(places, section.Name)
	}
	return nil
}

// openRegular refuses pipes and devices, whose open or read could block.
func openRegular(path string) (*os.File, uint64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s: not a regular file", path)
	}
	file, err := os.Open(path)
	return file, uint64(info.Size()), err
}
