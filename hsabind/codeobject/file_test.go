package codeobject

import (
	"bytes"
	"compress/zlib"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func writeFile(t testing.TB, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, data, 0o644))
	return path
}

// makeBundle makes a bundle whose entry for each target holds the target's name.
func makeBundle(targets ...string) []byte {
	const prefix = "hipv4-amdgcn-amd-amdhsa--"
	content := strings.Join(targets, "")
	bundle := le.AppendUint64([]byte(bundleMagic), uint64(len(targets)))
	offset := len(bundle) + len(targets)*(3*8+len(prefix)) + len(content)
	for _, target := range targets {
		for _, field := range []int{offset, len(target), len(prefix + target)} {
			bundle = le.AppendUint64(bundle, uint64(field))
		}
		bundle = append(bundle, prefix+target...)
		offset += len(target)
	}
	return append(bundle, content...)
}

func compress(t testing.TB, version uint16, method compressionMethod, plain []byte, declared uint64) []byte {
	t.Helper()
	var data bytes.Buffer
	if method == methodZlib {
		writer := zlib.NewWriter(&data)
		_, err := writer.Write(plain)
		require.NoError(t, err)
		require.NoError(t, writer.Close())
	} else {
		data.Write(zstd.EncodeTo(nil, plain))
	}
	header := le.AppendUint16(le.AppendUint16([]byte(compressedMagic), version), uint16(method))
	switch version {
	case 1:
		header = le.AppendUint32(header, uint32(declared))
	case 2:
		header = le.AppendUint32(le.AppendUint32(header, uint32(24+data.Len())), uint32(declared))
	default:
		header = le.AppendUint64(le.AppendUint64(header, uint64(32+data.Len())), declared)
	}
	return append(le.AppendUint64(header, 0), data.Bytes()...)
}

// everyFormat is the same bundle, plain and in each compressed form.
func everyFormat(t testing.TB, targets ...string) [][]byte {
	t.Helper()
	plain := makeBundle(targets...)
	formats := [][]byte{plain}
	for version := uint16(1); version <= 3; version++ {
		for _, method := range []compressionMethod{methodZlib, methodZstd} {
			formats = append(formats, compress(t, version, method, plain, uint64(len(plain))))
		}
	}
	return formats
}

func TestBundlesOfEveryFormatInOneFile(t *testing.T) {
	targets := []string{"gfx906:xnack-", "gfx9-generic"}
	formats := everyFormat(t, targets...)
	for _, padding := range []int{0, 3, 16<<10 - 10} {
		entries, err := InFile(writeFile(t, bytes.Join(slices.Concat(formats, formats), make([]byte, padding))))
		require.NoError(t, err)
		bundles := Bundles(entries)
		require.Len(t, bundles, 2*len(formats))
		for i, bundle := range bundles {
			require.Len(t, bundle, len(targets))
			for j, entry := range bundle {
				data, err := entry.Bytes()
				require.NoError(t, err)
				assert.Equal(t, targets[j], string(data))
				assert.EqualError(t, entry.View(func(view []byte) error { return errors.New(string(view)) }), targets[j])
				assert.Equal(t, targets[j], entry.Target.String())
				assert.Equal(t, i%len(formats) != 0, entry.Compressed())
			}
		}
	}
}

func TestTruncatedBundlesAreErrors(t *testing.T) {
	for _, bundle := range everyFormat(t, "gfx90a") {
		for size := range bundle {
			_, err := list(bytes.NewReader(bundle[:size]), uint64(size))
			require.Error(t, err, "%q", bundle[:size])
		}
	}
}

func TestRefusedFiles(t *testing.T) {
	plain := makeBundle("gfx90a")
	pipe := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	for message, path := range map[string]string{
		"over the limit of 1073741824": writeFile(t, compress(t, 3, methodZstd, plain, MaxDecompressedSize+1)),
		"lies past the end":            writeFile(t, compress(t, 2, methodZstd, plain, uint64(len(plain)-1))),
		"does not expand to":           writeFile(t, compress(t, 1, methodZlib, make([]byte, 1<<20), 100)),
		"version 4":                    writeFile(t, compress(t, 4, methodZstd, plain, 100)),
		"method 7":                     writeFile(t, compress(t, 2, 7, plain, 100)),
		"entries, over the limit":      writeFile(t, le.AppendUint64([]byte(bundleMagic), 1<<60)),
		"not an ELF file":              writeFile(t, []byte("#!/bin/sh\n")),
		"damaged ELF file":             writeFile(t, []byte("\x7fELF\x02")),
		"not a regular file":           pipe,
	} {
		_, err := InFile(path)
		require.ErrorContains(t, err, message)
		require.ErrorContains(t, err, path)
	}
}

func TestNeedsXNACK(t *testing.T) {
	for bundles, want := range map[string]bool{
		"gfx90a":                      false,
		"gfx90a:xnack+":               true,
		"gfx90a:xnack+ gfx90a:xnack-": false,
		"gfx906 gfx90a:xnack+":        true,
		"gfx90a, gfx90a:xnack+":       true,
	} {
		var file []byte
		for bundle := range strings.SplitSeq(bundles, ",") {
			file = append(file, makeBundle(strings.Fields(bundle)...)...)
		}
		entries, err := InFile(writeFile(t, file))
		require.NoError(t, err)
		assert.Equal(t, want, NeedsXNACK(entries), bundles)
		assert.False(t, NeedsXNACK(Runnable(entries, Target{Arch: "gfx906"})), bundles)
	}
}

func TestBestArch(t *testing.T) {
	bundle := func(path string, offset uint64, archs ...string) (entries []Entry) {
		for _, arch := range archs {
			entries = append(entries, Entry{Path: path, Bundle: offset, Target: Target{Arch: arch}})
		}
		return entries
	}
	candidates := []string{"gfx906", "gfx908", "gfx90a"}
	library := slices.Concat(bundle("library", 0, "gfx90a", "gfx906"), bundle("library", 1, "gfx90a", "gfx906"))
	assert.Equal(t, "gfx90a", BestArch(nil, candidates))
	assert.Equal(t, "gfx90a", BestArch(library, candidates))
	assert.Equal(t, "gfx906", BestArch(append(bundle("program", 0, "gfx908", "gfx906"), library...), candidates))
	assert.Equal(t, "gfx908", BestArch(append(bundle("program", 0, "gfx908"), library...), candidates))
}

func TestCompilersOutput(t *testing.T) {
	hip, openmp := []string{"program.hip"}, []string{"openmp.c"}
	for name, c := range map[string]struct {
		fixture         harness.Fixture
		targets, kernel string
		instrumented    bool
	}{
		"hipcc with ASan": {
			harness.Fixture{Sources: hip, Archs: []string{"gfx90a:xnack+"}, Flags: []string{"-Xarch_device", "-fsanitize=address"}},
			"gfx90a:xnack+", "_Z4fillPi", true,
		},
		"compressed": {
			harness.Fixture{Sources: hip, Compiler: harness.Clang19, Archs: []string{"gfx90a", "gfx942"}, Flags: []string{"--offload-compress"}},
			"gfx90a gfx942", "_Z4fillPi", false,
		},
		"LLVM OpenMP": {
			harness.Fixture{Sources: openmp, Compiler: "clang-19", Flags: []string{
				"-fopenmp", "--offload-arch=gfx90a", "--rocm-device-lib-path=" + harness.DeviceLibraries(t),
			}},
			"gfx90a", "_main_l3", false,
		},
		"GCC OpenMP": {
			harness.Fixture{Sources: openmp, Compiler: "gcc-12", Flags: []string{
				"-fopenmp", "-foffload=amdgcn-amdhsa", "-foffload-options=-march=gfx906",
			}},
			"gfx906:xnack-", "main._omp_fn.0", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			entries, err := InFile(harness.Default().BuildFixture(t, c.fixture).Path)
			require.NoError(t, err)
			var targets []string
			for _, entry := range entries {
				targets = append(targets, entry.Target.String())
				object := parseEntry(t, entry)
				assert.Equal(t, c.instrumented, object.Instrumented)
				i := slices.IndexFunc(object.Kernels, func(k Kernel) bool { return strings.HasSuffix(k.Name, c.kernel) })
				require.GreaterOrEqual(t, i, 0, "%v", object.Kernels)
				arguments, err := object.Kernels[i].Arguments()
				require.NoError(t, err)
				if c.instrumented {
					assert.Contains(t, arguments, Argument{32, 8, HiddenHostcallBuffer})
				}
			}
			assert.Equal(t, c.targets, strings.Join(targets, " "))
		})
	}
}

func parseEntry(t *testing.T, entry Entry) *Object {
	t.Helper()
	data, err := entry.Bytes()
	require.NoError(t, err)
	object, err := Parse(data)
	require.NoError(t, err)
	require.Equal(t, entry.Target, object.Target)
	return object
}

func TestBareCodeObject(t *testing.T) {
	entries, err := InFile(compileKernels(t, "clang-19", "gfx908"))
	require.NoError(t, err)
	require.Len(t, entries, 1)
	assert.Len(t, parseEntry(t, entries[0]).Kernels, 2)
}

func rocSPARSE(t testing.TB) []Entry {
	t.Helper()
	entries, err := InFile(filepath.Join(harness.Debian().LibraryDirectory(), "librocsparse.so.0"))
	if os.IsNotExist(err) {
		harness.Missing(t, "librocsparse0")
	}
	require.NoError(t, err)
	return entries
}

func TestRocSPARSE(t *testing.T) {
	entries := rocSPARSE(t)
	assert.False(t, NeedsXNACK(entries))
	runnable := Runnable(entries, ParseTarget("gfx90a:xnack-"))
	require.Len(t, runnable, len(Bundles(entries)))
	require.Greater(t, len(runnable), 100)

	kernels := 0
	for _, entry := range runnable[:10] {
		for _, kernel := range parseEntry(t, entry).Kernels {
			arguments, err := kernel.Arguments()
			require.NoError(t, err)
			end := uint32(0)
			for _, argument := range arguments {
				end = argument.Offset + argument.Size
			}
			require.InDelta(t, kernel.KernargSize, end, 7, kernel.Name) // padding apart
			kernels++
		}
	}
	assert.Greater(t, kernels, 50)
}

func TestImageOfUnknownSize(t *testing.T) {
	for format, bundle := range everyFormat(t, "gfx90a:xnack+", "gfx906") {
		entries, err := InImage(bytes.NewReader(slices.Concat(bundle, bundle)))
		require.NoError(t, err, format)
		require.Len(t, entries, 2, format)
		assert.Len(t, Runnable(entries, Target{Arch: "gfx906"}), 1, format)
	}
	_, err := InImage(bytes.NewReader(make([]byte, 100)))
	assert.ErrorIs(t, err, ErrUnknownFormat)
}

// OpenMP loads whichever of a file's images suits the GPU.
func TestBareObjectsOfAFileAreAlternatives(t *testing.T) {
	images := []Entry{
		{Path: "app", Bundle: 100, Target: Target{Arch: "gfx906"}, bare: true},
		{Path: "app", Bundle: 900, Target: Target{Arch: "gfx90a"}, bare: true},
	}
	assert.Empty(t, Stranded(images, Target{Arch: "gfx90a"}))
	assert.Len(t, Stranded(images, Target{Arch: "gfx942"}), 1)
}

func FuzzList(f *testing.F) {
	for _, bundle := range everyFormat(f, "gfx90a:xnack+", "gfx906") {
		f.Add(bundle)
	}
	f.Add(readFile(f, harness.Debian().Compile(f, harness.Fixture{Sources: []string{"openmp.c"}, Flags: []string{"-g0"}})))
	f.Fuzz(func(t *testing.T, data []byte) {
		file := bytes.NewReader(data)
		entries, _ := list(file, uint64(len(data)))
		NeedsXNACK(entries)
		_, _ = InImage(file)
		for _, entry := range entries {
			content, err := entry.read(file)
			if err == nil || !entry.Compressed() {
				require.NoError(t, err)
				require.Len(t, content, int(entry.Size))
			}
		}
	})
}
