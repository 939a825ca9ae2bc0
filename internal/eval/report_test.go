package eval

import (
	"bytes"
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/internal/eval/task"
)

func TestRate(t *testing.T) {
	times := func(n, passed, failed int) []Tally {
		return slices.Repeat([]Tally{{Passed: passed, Failed: failed}}, n)
	}
	for _, c := range []struct {
		name  string
		tasks []Tally
		want  string
	}{
		{"nothing judged", []Tally{{Errors: 3}}, "-"},
		{"one task", times(1, 5, 5), "50% (24-76%)"},
		{"one run each", append(times(5, 1, 0), times(5, 0, 1)...), "50% (24-76%)"},
		{"repeats that say nothing new", append(times(5, 10, 0), times(5, 0, 10)...), "50% (24-76%)"},
		{"tasks that are alike", times(10, 5, 5), "50% (40-60%)"},
		{"none passed", times(10, 0, 3), "0% (0-28%)"},
		{"all passed", times(15, 1, 0), "100% (80-100%)"},
		{"each task weighs the same", []Tally{{Passed: 9}, {Failed: 1, Errors: 8}}, "50% (9-91%)"},
	} {
		if got := rateOf(c.tasks...).String(); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestReportKeepsErrorsApart(t *testing.T) {
	const hostile = "\"/><x>\x1b\x00"
	report := newReport("m", "out", []*task.Task{{Name: "a", Check: task.Check{Observe: map[string]string{"o": "ls"}}}, {Name: "b"}}, []Result{
		{Task: "a", Run: 3, Outcome: Errored, Stage: AgentStage, Effort: Effort{Steps: 90, Seconds: 90, Cost: new(0.5)}},
		{Task: "a", Run: 2, Outcome: Failed, Reason: hostile, Effort: Effort{Steps: 4, Seconds: 2, Cost: new(0.25)}},
		{Task: "a", Run: 1, Outcome: Passed, Effort: Effort{Steps: 1, Seconds: 1}},
	}, 3)
	for i, want := range []string{"a * 1 1 1 50% (9-91%) 2.5 1.5s $0.7500", "b 0 0 0 - - - -", "all 1 1 1 50% (9-91%) 2.5 1.5s $0.7500"} {
		if got := strings.Join(report.Table()[i+1], " "); got != want {
			t.Errorf("got the row %q, want %q", got, want)
		}
	}
	if caveats := report.Caveats(); len(caveats) != 3 || !strings.Contains(caveats[1], "33%") {
		t.Errorf("got the caveats %q", caveats)
	}

	var text bytes.Buffer
	var read struct {
		Suite junitSuite `xml:"testsuite"`
	}
	if err := report.WriteJUnit(&text); err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal(text.Bytes(), &read); err != nil {
		t.Fatal(err)
	}
	suite := read.Suite
	if suite.Tests != 4 || suite.Failures != 1 || suite.Errors != 2 || !strings.HasPrefix(suite.Cases[1].Failure.Message, `"/><x>`) || suite.Cases[2].Error.Type != "agent" {
		t.Errorf("got:\n%s", &text)
	}
}
