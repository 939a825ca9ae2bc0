package eval

import (
	"encoding/xml"
	"fmt"
	"io"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Seconds  string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Seconds string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
}

// WriteJUnit writes a test case for each run. An interruption is a further one, so that it cannot look like success.
func (r *Report) WriteJUnit(to io.Writer) error {
	suite := junitSuite{Name: r.Agent, Failures: r.Failed, Errors: r.Errors}
	var seconds float64
	for _, t := range r.Tasks {
		for _, run := range t.Runs {
			one := junitCase{Class: t.Name, Name: fmt.Sprintf("run %d", run.Run), Seconds: fmt.Sprintf("%.3f", run.Seconds),
				Output: fmt.Sprintf("%d step(s); see %s", run.Steps, runPath(r.Folder, t.Name, run.Run))}
			if t.Exposed {
				one.Output += "; the check is exposed to the agent"
			}
			switch problem := (&junitProblem{string(run.Stage), run.Reason}); run.Outcome {
			case Failed:
				one.Failure = problem
			case Errored:
				one.Error = problem
			}
			suite.Cases, seconds = append(suite.Cases, one), seconds+run.Seconds
		}
	}
	if r.Missing > 0 {
		suite.Errors++
		suite.Cases = append(suite.Cases, junitCase{Class: "eval", Name: "finished", Seconds: "0", Error: &junitProblem{"interrupted", fmt.Sprintf("%d run(s) were not made", r.Missing)}})
	}
	suite.Tests, suite.Seconds = len(suite.Cases), fmt.Sprintf("%.3f", seconds)
	text, err := xml.MarshalIndent(suite, "  ", "  ")
	if err == nil {
		_, err = fmt.Fprintf(to, "%s<testsuites>\n%s\n</testsuites>\n", xml.Header, text)
	}
	return err
}
