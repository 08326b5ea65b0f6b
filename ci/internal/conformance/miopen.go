package main

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"
)

var miopen = library{
	name:     "MIOpen",
	release:  "7.2",
	packages: []string{"libmiopen1-tests", "librocrand-dev"}, // its dropout kernel includes rocRAND
	code:     []string{rocBLASCode},
	quota:    110,
	limit:    1 << 18,
	list:     listMIOpen,
}

func listMIOpen(ctx context.Context, w *workspace) ([]test, error) {
	// Compiled kernels are kept. What MIOpen learns about their speed would change later runs.
	environment := []string{
		"MIOPEN_CUSTOM_CACHE_DIR=" + filepath.Join(w.cache, "miopen"),
		"MIOPEN_USER_DB_PATH=" + filepath.Join(w.directory, "db"),
		"MIOPEN_DEBUG_GCN_ASM_KERNELS=0", // see miopenAbsent
	}
	p := googleTestProgram("libmiopen1-tests/miopen_gtest", environment...)
	all, err := w.listGoogleTestsOnce(ctx, p)

	var tests []test
	for _, l := range all {
		match := miopenSuite.FindStringSubmatch(l.suite)
		size := miopenSize(l.parameter)
		if miopenSmall.MatchString(l.suite) {
			size = 1
		}
		if match != nil && size > 0 && !miopenAbsent.MatchString(l.fullName()) {
			tests = append(tests, test{l.fullName(), miopenVariant.ReplaceAllString(match[1], ""), size, p})
		}
	}
	driver := &program{path: testPrograms + "libmiopen1-tests/MIOpenDriver", environment: environment, dialect: miopenDriver{}}
	return append(tests, miopenDriverTests(driver)...), err
}

var (
	// miopenAbsent matches the tests of what Debian's package lacks, which fail or skip on any GPU:
	// every kernel in assembly, and Composable Kernel. Those of solvers' applicability launch nothing.
	miopenAbsent = regexp.MustCompile(`Asm|Wino|FusionFind|ResAdd|ConvGrp|GroupConv|ConvNonpack|SolverImplicitGemm|Applicability|FinInterface`)

	// miopenSmall matches suites that do not print their sizes, and have only small ones.
	miopenSmall = regexp.MustCompile(`SoftmaxFind20|Op4dTensorGeneric|LayoutTranspose|Smoke/GPU_Mha(For|Back)ward`)

	miopenSuite = regexp.MustCompile(`GPU_(?:UnitTest)?(\w+?)(?:_(?:B?FP\d+|I\d+|NONE))?$`)
	// miopenVariant matches what tells apart the suites of one routine or solver.
	miopenVariant = regexp.MustCompile(
		`(?:Fwd|Bwd|Wrw)?(?:HighTol)?$|Small|Large|SerialRun|_?[23]D|OCL|CK|F\d(?:x\d)+|_cast_\w+|_TransposeSolution\w+|_fp32(?:_fp16)?`)

	tensorPair = regexp.MustCompile(`x:\([^{]*\{([\d,]+)\}.*?w:\([^{]*\{([\d,]+)\}`)
	tuningRuns = regexp.MustCompile(`IterMax:\d+`)
	namedSides = regexp.MustCompile(`(?:^|[ (])([NCDHW]|[kK]|[xyzXYZ]): ?(\d+)`)
	sideList   = regexp.MustCompile(`\d+(?:x\d+)+|\{[\d, ]+\}|(?:input|dims):\d+\b[^x]|(?:Length|dims):(?: \d+)+`)
)

// miopenSize estimates the elements of a test's input, or a thirty-second of a convolution's
// multiply-adds. It is 0 where the parameters do not tell.
func miopenSize(parameter string) float64 {
	if strings.Contains(parameter, "--") { // a list of whole commands
		return 0
	}
	if match := tensorPair.FindStringSubmatch(parameter); match != nil {
		input, weights := volume(match[1]), volume(match[2])
		channels := append(numbersIn(match[2]), 1, 1)[1]
		size := max(input, weights, input*weights/channels/32)
		if tries := tuningRuns.FindString(parameter); tries != "" {
			size *= volume(tries)
		}
		return size
	}
	if matches := namedSides.FindAllStringSubmatch(parameter, -1); len(matches) >= 3 {
		input, filter := 1.0, 1.0
		for _, match := range matches {
			if strings.ContainsAny(match[1], "NCDHW") {
				input *= volume(match[2])
			} else {
				filter *= volume(match[2])
			}
		}
		return input * max(filter/32, 1)
	}
	if sides := sideList.FindString(parameter); sides != "" {
		return volume(sides)
	}
	return 0
}

// miopenDriverRuns are small runs of MIOpenDriver, which checks its results, for the routines whose
// own tests hide their sizes or are all too large. Each runs with each of its routine's variants.
var miopenDriverRuns = []struct {
	commands  []string
	arguments string
	variants  []string
}{
	{[]string{"pool", "poolfp16"}, "--input 2x5x19x21", []string{"-m max -y 3 -x 3", "-m avg -y 2 -x 2 -u 2 -v 2", "-m avg_in -p 1 -q 1"}},
	// With more elements, the gradient would be a few of half precision's smallest steps.
	{[]string{"softmax", "softmaxfp16"}, "-n 3 -c 14 -H 3 -W 5", []string{"-a 0 -m 0", "-a 1 -m 1", "-a 2 -m 1"}},
	{[]string{"conv", "convfp16"}, "-n 2 -c 8 -k 16 -H 13 -W 14", []string{"-y 3 -x 3 -p 1 -q 1", "-y 1 -x 1", "-y 5 -x 5 -u 2 -v 2 -g 2"}},
	{[]string{"ctc"}, "", []string{"-m 1", "-m 0", "-n 3 -k 20,17,9 -l 5,7,2 -c 12"}},
	{[]string{"reduce", "reducefp16"}, "-D 8,3,20,9", []string{"-R 0 -O 0", "-R 1,2 -O 3 -I 1", "-R 0,1,2,3 -O 5"}},
	{[]string{"tensorop"}, "-n 2 -c 7 -H 9 -W 11", []string{"-o 0", "-o 1", "-o 2", "-o 3"}},
	{[]string{"gemm"}, "-m 70 -n 33 -k 45", []string{"-u 0 -v 0", "-u 1 -v 0 -b 2", "-u 0 -v 1"}},
}

func miopenDriverTests(driver *program) []test {
	var tests []test
	for _, run := range miopenDriverRuns {
		for _, command := range run.commands {
			for _, variant := range run.variants {
				name := strings.Join(strings.Fields(command+" "+run.arguments+" "+variant), " ")
				tests = append(tests, test{name, "MIOpenDriver " + run.commands[0], 1, driver})
			}
		}
	}
	return tests
}

// miopenDriver is the dialect of MIOpenDriver, whose tests are named by their arguments.
type miopenDriver struct{}

func (miopenDriver) style() style { return oneTestEach }

func (miopenDriver) selection(names []string) []string {
	return append(strings.Fields(names[0]), "--iter", "1", "--verify", "1")
}

func (miopenDriver) parse(line string) (event, bool) {
	switch {
	case strings.Contains(line, "FAILED"):
		return event{outcome: wrong}, true
	case strings.Contains(strings.ToLower(line), "verifies"):
		return event{outcome: passed}, true
	}
	return event{}, false
}
