package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// googleTest is the dialect of GoogleTest programs.
type googleTest struct{}

func (googleTest) style() style { return announcesTests }

func (googleTest) selection(names []string) []string {
	return []string{"--gtest_filter=" + strings.Join(names, ":")}
}

var (
	googleTestLine     = regexp.MustCompile(`\[ +(RUN|OK|FAILED|SKIPPED) +\] ([^\s,]+)`)
	googleTestOutcomes = map[string]outcome{"RUN": running, "OK": passed, "FAILED": wrong, "SKIPPED": skipped}
)

func (googleTest) parse(line string) (event, bool) {
	match := googleTestLine.FindStringSubmatch(line)
	if match == nil {
		return event{}, false
	}
	return event{match[2], googleTestOutcomes[match[1]]}, true
}

// googleTestProgram is a test program of Debian's.
func googleTestProgram(path string, environment ...string) *program {
	// Some hide the tests that pass, unless this is set.
	environment = append(environment, "GTEST_LISTENER=PASS_LINE_IN_LOG")
	return &program{path: testPrograms + path, environment: environment, dialect: googleTest{}}
}

// A listed test is what GoogleTest says of one.
type listed struct {
	suite, name string
	parameter   string // as the program prints it
}

func (l listed) fullName() string { return l.suite + "." + l.name }

// listGoogleTests asks a program for its tests.
func (w *workspace) listGoogleTests(ctx context.Context, p *program) ([]listed, error) {
	data, err := w.googleTestListing(ctx, p)
	if err != nil {
		return nil, err
	}
	return parseListing(data)
}

// listGoogleTestsOnce is listGoogleTests for a program whose tests never change, and keeps the answer.
func (w *workspace) listGoogleTestsOnce(ctx context.Context, p *program) ([]listed, error) {
	data, err := w.remember("tests", w.inRoot(p.path), func() ([]byte, error) { return w.googleTestListing(ctx, p) })
	if err != nil {
		return nil, err
	}
	return parseListing(data)
}

// googleTestListing asks for JSON, since the text cuts parameters short.
func (w *workspace) googleTestListing(ctx context.Context, p *program) ([]byte, error) {
	path := filepath.Join(w.directory, "listing.json")
	defer os.Remove(path)
	if _, err := w.query(ctx, p, "--gtest_list_tests", "--gtest_output=json:"+path); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// parseListing leaves out the tests that are disabled.
func parseListing(data []byte) ([]listed, error) {
	var listing struct {
		Suites []struct {
			Name  string `json:"name"`
			Tests []struct {
				Name      string `json:"name"`
				Parameter string `json:"value_param"`
			} `json:"testsuite"`
		} `json:"testsuites"`
	}
	if err := json.Unmarshal(data, &listing); err != nil {
		return nil, fmt.Errorf("the list of tests: %w", err)
	}
	var tests []listed
	for _, suite := range listing.Suites {
		for _, t := range suite.Tests {
			if l := (listed{suite.Name, t.Name, t.Parameter}); !strings.Contains(l.fullName(), "DISABLED_") {
				tests = append(tests, l)
			}
		}
	}
	return tests, nil
}

var integer = regexp.MustCompile(`-?\d+`)

// numbersIn finds the integers of a text.
func numbersIn(text string) []float64 {
	var numbers []float64
	for _, digits := range integer.FindAllString(text, -1) {
		number, _ := strconv.ParseFloat(digits, 64)
		numbers = append(numbers, number)
	}
	return numbers
}

// volume is the product of the positive integers in a text.
func volume(text string) float64 {
	product := 1.0
	for _, number := range numbersIn(text) {
		product *= max(number, 1)
	}
	return product
}
