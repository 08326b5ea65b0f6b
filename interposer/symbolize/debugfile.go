package symbolize

import (
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"path/filepath"
)

// debugRoot is where distributions install separate debug files.
var debugRoot = "/usr/lib/debug"

// debugFile finds the debug information that was split off from the file at path, as gdb does.
func (f *elfFile) debugFile(path string) *elfFile {
	if id := f.buildID(); len(id) > 2 {
		if file := openELF(filepath.Join(debugRoot, ".build-id", id[:2], id[2:]+".debug")); file != nil {
			return file
		}
	}
	link := f.content(f.Section(".gnu_debuglink"))
	if len(link) < 8 {
		return nil
	}
	name, checksum := cString(link), binary.LittleEndian.Uint32(link[len(link)-4:])
	beside := filepath.Dir(path)
	for _, dir := range []string{beside, filepath.Join(beside, ".debug"), filepath.Join(debugRoot, beside)} {
		// A debug file left from an earlier build would give wrong lines.
		if file := openELF(filepath.Join(dir, name)); file != nil && crc32.ChecksumIEEE(file.data) == checksum {
			return file
		}
	}
	return nil
}

func (f *elfFile) buildID() string {
	const header = 16 // three words, and "GNU\0"
	note := f.content(f.Section(".note.gnu.build-id"))
	return hex.EncodeToString(note[min(header, len(note)):])
}
