package main

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A seed decides which tests are in the sample.
type seed uint32

// settings are what the command line asks for.
type settings struct {
	seed      seed
	arch      string
	libraries []*library
	routines  *regexp.Regexp // nil for all
	share     float64        // of each library's quota
	jobs      int
	timeout   time.Duration // of CPU time, for one test
	output    string
	listOnly  bool
	hsasan    []string // flags for `hsasan run`
}

var errHelp = errors.New("help was asked for")

func usage() string {
	return `Usage: scripts/conformance.sh [SEED] [ARCH] [FLAG...] [HSASAN_OPTION...]

Installs the ROCm libraries' own tests, and runs a sample of them on the mock device.

  --seed N          chooses the sample (default 1)
  --arch ARCH       the mock's architecture (default gfx90a)
  --libraries A,B   of ` + strings.Join(libraryNames(), ", ") + `
  --routines REGEXP sample only the routines that match, in any case
  --share FRACTION  of the default sample, such as 0.1, 10% or 2 (default 1)
  --jobs N          test programs to run at once (default: one for each core)
  --timeout SECONDS of CPU time for one test (default 60)
  --output DIR      for logs (default build/conformance/ARCH-seedN)
  --list            print the sample, and run nothing

Any other option goes to hsasan. Write it as --detect-leaks, --redzone=64 or redzone=64.
`
}

// ownFlags are the flags that take a value and do not go to hsasan.
var ownFlags = map[string]func(s *settings, value string) error{
	"seed":      (*settings).setSeed,
	"arch":      (*settings).setArch,
	"mock-arch": (*settings).setArch,
	"libraries": (*settings).setLibraries,
	"routines":  (*settings).setRoutines,
	"share":     (*settings).setShare,
	"jobs":      (*settings).setJobs,
	"timeout":   (*settings).setTimeout,
	"output":    func(s *settings, value string) error { s.output = value; return nil },
}

func parseArguments(arguments []string) (settings, error) {
	s := settings{seed: 1, arch: "gfx90a", libraries: libraries, share: 1, jobs: runtime.NumCPU(), timeout: time.Minute}
	afterBareFlag := false
	for len(arguments) > 0 {
		argument := arguments[0]
		arguments = arguments[1:]
		name, value, hasValue := strings.Cut(strings.TrimLeft(argument, "-"), "=")
		name = strings.ReplaceAll(name, "_", "-")
		isFlag := strings.HasPrefix(argument, "-")

		var err error
		switch set := ownFlags[name]; {
		case argument == "--":
			s.hsasan, arguments = append(s.hsasan, arguments...), nil
		case name == "h" || name == "help":
			err = errHelp
		case isFlag && name == "list":
			s.listOnly = true
		case set != nil && hasValue:
			err = set(&s, value)
		case set != nil && len(arguments) > 0:
			err, arguments = set(&s, arguments[0]), arguments[1:]
		case set != nil:
			err = fmt.Errorf("%s needs a value", argument)
		case isFlag:
			s.hsasan = append(s.hsasan, argument)
		case hasValue:
			s.hsasan = append(s.hsasan, optionFlags(argument)...)
		case strings.HasPrefix(strings.ToLower(argument), "gfx"):
			err = s.setArch(argument)
		case afterBareFlag:
			err = fmt.Errorf("%q follows %s: put the seed first, and write hsasan's options with =", argument, s.hsasan[len(s.hsasan)-1])
		default:
			err = s.setSeed(argument)
		}
		afterBareFlag = isFlag && !hasValue && slices.Contains(s.hsasan, argument)
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

var optionKey = regexp.MustCompile(`(?:^|[:, ])([a-z_]+)=`)

// optionFlags turns settings in the syntax of HSASAN_OPTIONS into flags.
func optionFlags(options string) []string {
	dashed := optionKey.ReplaceAllStringFunc(options, func(key string) string {
		return "\x00--" + strings.ReplaceAll(strings.TrimLeft(key, ":, "), "_", "-")
	})
	return strings.Split(strings.TrimPrefix(dashed, "\x00"), "\x00")
}

func (s *settings) setSeed(value string) error {
	number, err := strconv.ParseUint(value, 10, 32)
	if err != nil {
		return fmt.Errorf("%q is not a seed, which is a number below 2^32", value)
	}
	s.seed = seed(number)
	return nil
}

var archName = regexp.MustCompile(`^gfx[0-9a-f]+$`)

func (s *settings) setArch(value string) error {
	s.arch = strings.ToLower(value)
	if !archName.MatchString(s.arch) {
		return fmt.Errorf("%q is not an architecture, such as gfx90a", value)
	}
	return nil
}

func (s *settings) setLibraries(value string) error {
	s.libraries = nil
	for name := range strings.SplitSeq(value, ",") {
		name = strings.TrimSpace(name)
		i := slices.IndexFunc(libraries, func(l *library) bool { return strings.EqualFold(l.name, name) })
		if i < 0 {
			return fmt.Errorf("there is no library %q; they are %s", name, strings.Join(libraryNames(), ", "))
		}
		if !slices.Contains(s.libraries, libraries[i]) {
			s.libraries = append(s.libraries, libraries[i])
		}
	}
	return nil
}

func (s *settings) setRoutines(value string) (err error) {
	if s.routines, err = regexp.Compile("(?i)" + value); err != nil {
		return fmt.Errorf("--routines: %w", err)
	}
	return nil
}

func (s *settings) setShare(value string) error {
	number, percent := strings.CutSuffix(value, "%")
	share, err := strconv.ParseFloat(number, 64)
	if percent {
		share /= 100
	}
	if inRange := share > 0 && share <= 100; err != nil || !inRange {
		return fmt.Errorf("%q is not a share, which is above 0 and at most 100", value)
	}
	s.share = share
	return nil
}

func (s *settings) setJobs(value string) (err error) {
	if s.jobs, err = strconv.Atoi(value); err != nil || s.jobs < 1 {
		return fmt.Errorf("%q is not a number of jobs", value)
	}
	return nil
}

func (s *settings) setTimeout(value string) (err error) {
	if s.timeout, err = time.ParseDuration(value); err != nil {
		s.timeout, err = time.ParseDuration(value + "s")
	}
	if err != nil || s.timeout <= 0 {
		return fmt.Errorf("%q is not a number of seconds", value)
	}
	return nil
}
