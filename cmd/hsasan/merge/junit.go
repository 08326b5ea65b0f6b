package merge

import (
	"encoding/xml"

	"github.com/hsasan/hsasan/interposer/report/record"
)

type junitSuites struct {
	XMLName  xml.Name   `xml:"testsuites"`
	Tests    int        `xml:"tests,attr"`
	Failures int        `xml:"failures,attr"`
	Errors   int        `xml:"errors,attr,omitempty"`
	Suite    junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Line    int           `xml:"line,attr,omitempty"`
	Failure *junitFailure `xml:"failure"`
	Error   *junitFailure `xml:"error"` // a test that could not run
}

type junitFailure struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func toJUnit(records []record.Record) ([]byte, error) {
	suite := junitSuite{Name: "hsasan"}
	names := make(map[string]bool)
	for _, bug := range Bugs(records) {
		c := junitCase{Class: "hsasan", Name: bug.Title(), Failure: &junitFailure{
			Type: bug.Kind, Message: bug.message() + " (" + bug.Occurrences() + ")", Text: bug.details(),
		}}
		if bug.Unsupported {
			c.Error, c.Failure = c.Failure, nil
			suite.Errors++
		}
		// Viewers show only one of the cases that share a name.
		if names[c.Name] {
			c.Name += " [" + bug.ID + "]"
		}
		names[c.Name] = true
		if anchor := bug.Anchor(); anchor != nil {
			c.File, c.Line = anchor.File, anchor.Line
		}
		suite.Cases = append(suite.Cases, c)
	}
	if suite.Failures = len(suite.Cases) - suite.Errors; len(suite.Cases) == 0 {
		// Jenkins fails a build whose report has no test.
		suite.Cases = []junitCase{{Class: "hsasan", Name: "no bugs reported"}}
	}
	suite.Tests = len(suite.Cases)
	body, err := xml.MarshalIndent(junitSuites{Tests: suite.Tests, Failures: suite.Failures, Errors: suite.Errors, Suite: suite}, "", "  ")
	return []byte(xml.Header + string(body) + "\n"), err
}
