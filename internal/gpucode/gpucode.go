// Package gpucode holds the kernels that hsasan itself runs, compiled for every architecture of package target.
// The archives are checked in, so that building needs no GPU compiler. After changing a source, run go generate.
package gpucode

//go:generate go run ./gen copy selftest

import (
	"archive/zip"
	_ "embed"
	"io/fs"
	"strings"
)

var (
	//go:embed zz_copy.zip
	copyArchive string
	//go:embed zz_selftest.zip
	selftestArchive string
)

// Copy returns the code object of copy.hip for an architecture, or nil.
func Copy(arch string) []byte { return extract(copyArchive, arch) }

// Selftest returns that of selftest.hip.
func Selftest(arch string) []byte { return extract(selftestArchive, arch) }

func extract(archive, arch string) []byte {
	files, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil
	}
	object, _ := fs.ReadFile(files, arch)
	return object
}
