package eval

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/fumehood/fumehood/internal/eval/task"
)

const reportVersion = 1

// Report is how an agent did.
type Report struct {
	Version int    `json:"version"`
	Agent   string `json:"agent"`
	Folder  string `json:"folder"`
	Tally
	// Floor is the rate if each error is taken for a failure, since an agent can cause some.
	Floor   *Rate        `json:"rate_with_errors"`
	Missing int          `json:"missing"` // runs that were not made
	Tasks   []TaskReport `json:"tasks"`
}

// TaskReport is how it did on one task.
type TaskReport struct {
	Name    string `json:"name"`
	Exposed bool   `json:"exposed"` // a part of its check ran in the agent's sandbox
	Tally
	Runs []Result `json:"runs"`
}

// Tally adds up runs. Errors count toward its tokens and its cost alone.
type Tally struct {
	Passed      int      `json:"passed"`
	Failed      int      `json:"failed"`
	Errors      int      `json:"errors"`
	Rate        *Rate    `json:"rate"`
	MeanSteps   float64  `json:"mean_steps"`
	MeanSeconds float64  `json:"mean_seconds"`
	Tokens      int64    `json:"tokens"`
	Cost        *float64 `json:"cost"`
}

func tallyOf(results []Result) (t Tally) {
	for _, r := range results {
		if t.Tokens += r.Tokens; r.Cost != nil {
			t.Cost = new(*cmp.Or(t.Cost, new(0.0)) + *r.Cost)
		}
		switch r.Outcome {
		case Passed:
			t.Passed++
		case Failed:
			t.Failed++
		default:
			t.Errors++
			continue
		}
		t.MeanSteps += float64(r.Steps)
		t.MeanSeconds += r.Seconds
	}
	judged := float64(max(1, t.Passed+t.Failed))
	t.MeanSteps, t.MeanSeconds, t.Rate = t.MeanSteps/judged, t.MeanSeconds/judged, rateOf(t)
	return t
}

func newReport(agent, folder string, tasks []*task.Task, results []Result, missing int) *Report {
	slices.SortStableFunc(results, func(a, b Result) int { return a.Run - b.Run })
	runs := map[string][]Result{}
	for _, result := range results {
		runs[result.Task] = append(runs[result.Task], result)
	}
	report := &Report{Version: reportVersion, Agent: agent, Folder: folder, Tally: tallyOf(results), Missing: missing}
	var judged, attempted []Tally
	for _, t := range tasks {
		tally := tallyOf(runs[t.Name])
		report.Tasks = append(report.Tasks, TaskReport{Name: t.Name, Exposed: t.Check.Exposed(), Tally: tally, Runs: append([]Result{}, runs[t.Name]...)})
		judged, attempted = append(judged, tally), append(attempted, Tally{Passed: tally.Passed, Failed: tally.Failed + tally.Errors})
	}
	report.Rate, report.Floor = rateOf(judged...), rateOf(attempted...)
	return report
}

// Table has a row for each task, and one for all.
func (r *Report) Table() [][]string {
	rows := [][]string{{"TASK", "PASSED", "FAILED", "ERRORS", "RATE (95%)", "STEPS", "TIME", "COST"}}
	for _, t := range r.Tasks {
		if t.Exposed {
			t.Name += " *"
		}
		rows = append(rows, t.row(t.Name))
	}
	return append(rows, r.row("all"))
}

func (t Tally) row(name string) []string {
	steps, seconds, cost := "-", "-", "-"
	if t.Rate != nil {
		steps, seconds = fmt.Sprintf("%.1f", t.MeanSteps), fmt.Sprintf("%.1fs", t.MeanSeconds)
	}
	if t.Cost != nil {
		cost = fmt.Sprintf("$%.4f", *t.Cost)
	}
	return []string{name, strconv.Itoa(t.Passed), strconv.Itoa(t.Failed), strconv.Itoa(t.Errors), t.Rate.String(), steps, seconds, cost}
}

// Caveats are what a reader of the table must know.
func (r *Report) Caveats() (lines []string) {
	if slices.ContainsFunc(r.Tasks, func(t TaskReport) bool { return t.Exposed }) {
		lines = append(lines, "* exposed: a part of the check runs in the agent's sandbox, where the agent could forge it")
	}
	if r.Errors > 0 {
		lines = append(lines, fmt.Sprintf("Errors are the environment's, and are left out of the rate. Taken for failures, they make it %s.", r.Floor))
	}
	if r.Missing > 0 {
		lines = append(lines, fmt.Sprintf("The evaluation was interrupted, with %d run(s) to go.", r.Missing))
	}
	return lines
}
