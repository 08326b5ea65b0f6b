package symbolize

import (
	"bytes"
	"encoding/binary"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unsafe"

	"github.com/hsasan/hsasan/interposer/report"
)

// sources is the text that a code object carries for the files of its line tables, by runTimeName.
// Only code that is compiled at run time has that, and only because cbridge/compile.c asks for it.
type sources map[string]string

// compilerDirectory is where comgr writes its input, under a new name each time.
var compilerDirectory = regexp.MustCompile(`^.*/comgr-[^/]*/(input|include)/`)

// unnamed is what hiprtc makes up, anew each time, for a program that was given no name.
var unnamed = regexp.MustCompile(`^(CompileSource)[[:alnum:]]{6}$`)

// runTimeName is the name that the program gave to a file.
func runTimeName(file string) string {
	return unnamed.ReplaceAllString(compilerDirectory.ReplaceAllString(path.Clean(file), ""), "$1")
}

// annotate gives frames their source text, and names that stay the same between runs.
func (s sources) annotate(frames report.Stack) report.Stack {
	if len(s) == 0 {
		return frames
	}
	for i := range frames {
		f := &frames[i]
		f.Origin, f.Function = report.RunTimeCompiled, strings.TrimPrefix(f.Function, openCLBody)
		if f.File != "" {
			f.File = runTimeName(f.File)
			f.Source = lineOf(s[f.File], f.File, f.Line)
		}
	}
	if n := len(frames); n > 1 && frames[n-2].Function == frames[n-1].Function {
		return frames[:n-1]
	}
	return frames
}

// openCLBody starts the name of an OpenCL kernel's body, which since clang 21 is inlined into a stub of the kernel's name.
const openCLBody = "__clang_ocl_kern_imp_"

var lineMarker = regexp.MustCompile(`^# (\d+) "(.*)"`)

// lineOf follows the line markers of preprocessed text, which is what the comgr of ROCm 7 compiles.
func lineOf(text, file string, number int) (found string) {
	preprocessed, inFile, at := lineMarker.MatchString(text), true, 1
	for line := range strings.Lines(text) {
		if preprocessed && strings.HasPrefix(line, "# ") {
			if marker := lineMarker.FindStringSubmatch(line); marker != nil {
				at, _ = strconv.Atoi(marker[1])
				inFile = runTimeName(marker[2]) == file
				continue
			}
		}
		if inFile && at == number {
			if found = strings.TrimRight(strings.TrimPrefix(line, "\ufeff"), " \t\r\n"); found != "" {
				break
			}
		}
		at++
	}
	return found
}

// embeddedSources reads the headers of the version 5 line tables, since debug/dwarf passes over their source text.
// It panics on a malformed one.
func (f *elfFile) embeddedSources() sources {
	found, names := sources{}, f.content(f.debugSection("line_str"))
	for rest := f.content(f.debugSection("line")); len(rest) > 0; {
		const lengthSize, versionSize, opcodeBaseAt = 4, 2, 13
		end := lengthSize + int(binary.LittleEndian.Uint32(rest))
		unit := rest[lengthSize:end]
		if rest = rest[end:]; binary.LittleEndian.Uint16(unit[:versionSize]) != 5 {
			continue
		}
		header := lineHeader{data: unit[opcodeBaseAt+int(unit[opcodeBaseAt]):], names: names}
		directories := header.entries()
		for _, file := range header.entries() {
			name := file.path
			if !path.IsAbs(name) {
				name = path.Join(directories[file.directory].path, name)
			}
			if !path.IsAbs(name) {
				name = path.Join(directories[0].path, name)
			}
			// For a name that a line marker gave, clang embeds the file that holds the marker, whose lines differ.
			if file.source != "" && compilerDirectory.MatchString(name) {
				found[runTimeName(name)] = file.source
			}
		}
	}
	return found
}

// lineHeader reads the directories and files of a line table.
type lineHeader struct{ data, names []byte }

type headerEntry struct {
	path, source string
	directory    uint64
}

func (h *lineHeader) take(n int) []byte {
	taken := h.data[:n]
	h.data = h.data[n:]
	return taken
}

func (h *lineHeader) number() uint64 {
	value, size := binary.Uvarint(h.data)
	if size <= 0 {
		panic("bad number")
	}
	h.take(size)
	return value
}

func (h *lineHeader) entries() (list []headerEntry) {
	const contentPath, contentDirectory, contentSource = 1, 2, 0x2001
	formats := make([][2]uint64, h.take(1)[0])
	for i := range formats {
		formats[i] = [2]uint64{h.number(), h.number()}
	}
	for count := h.number(); count > 0 && len(formats) > 0; count-- {
		var entry headerEntry
		for _, format := range formats {
			switch text, number := h.value(format[1]); format[0] {
			case contentPath:
				entry.path = text
			case contentDirectory:
				entry.directory = number
			case contentSource:
				entry.source = text
			}
		}
		list = append(list, entry)
	}
	return list
}

// value reads one of the forms that clang writes there. Its text is a view of the file, as a header may be megabytes long.
func (h *lineHeader) value(form uint64) (text string, number uint64) {
	const formString, formUnsigned, formData16, formLineString = 0x08, 0x0f, 0x1e, 0x1f
	view := func(data []byte) string { return unsafe.String(&data[0], bytes.IndexByte(data, 0)) }
	switch form {
	case formString:
		text = view(h.data)
		h.take(len(text) + 1)
	case formLineString:
		text = view(h.names[binary.LittleEndian.Uint32(h.take(4)):])
	case formUnsigned:
		number = h.number()
	case formData16:
		h.take(16)
	default:
		panic("unknown form")
	}
	return text, number
}
