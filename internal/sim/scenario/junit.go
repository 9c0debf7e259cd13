package scenario

import (
	"encoding/xml"
	"fmt"
	"io"

	"github.com/sluice/sluice/internal/show"
)

// seconds are written without an exponent, which not every reporter reads.
type seconds float64

func (s seconds) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%.6f", s), nil
}

type junitCounts struct {
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Time     seconds `xml:"time,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Line    int           `xml:"line,attr,omitempty"`
	Time    seconds       `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes JUnit XML, with a suite for each file and a case for each check.
func WriteJUnit(w io.Writer, reports []Report) error {
	var all junitSuites
	for _, r := range reports {
		passed, failed := r.Counts()
		suite := junitSuite{Name: r.Name, junitCounts: junitCounts{Tests: passed + failed, Failures: failed}}
		if r.Problem != "" {
			suite.Cases = append(suite.Cases, junitCase{Name: r.Name, Class: r.Name, File: r.Name, Failure: &junitFailure{r.Problem, r.Problem}})
		}
		for _, c := range r.Checks {
			testCase := junitCase{Name: fmt.Sprintf("line %d: %s", c.Line, show.Text(c.Text)), Class: r.Name, File: r.Name, Line: c.Line}
			testCase.Time = seconds(c.Took.Seconds())
			suite.Time += testCase.Time
			if !c.Passed {
				message := fmt.Sprintf("expected %s, got %s", c.Expected, c.Got)
				testCase.Failure = &junitFailure{message, fmt.Sprintf("%s:%d: at %s, %s", r.Name, c.Line, c.When(), message)}
			}
			suite.Cases = append(suite.Cases, testCase)
		}
		all.Tests += suite.Tests
		all.Failures += suite.Failures
		all.Time += suite.Time
		all.Suites = append(all.Suites, suite)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}
