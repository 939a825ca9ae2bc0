package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

// question is one of those of doctor --recommend, and its flag.
type question struct {
	flag, text string
	answers    []string // empty if any will do
	note       func(answer string)
	answered   bool
}

func questionsAbout(needs *api.Needs) []*question {
	return []*question{
		{
			flag: "languages", text: "Which languages? Such as python, javascript, shell, or wasm for any that you compile to WASI",
			note: func(answer string) { needs.Languages = splitLanguages(answer) },
		},
		{
			flag: "trust", text: "How trusted is the code? A model's is unreviewed, and a stranger's hostile",
			answers: []string{string(api.Trusted), string(api.Unreviewed), string(api.Hostile)},
			note:    func(answer string) { needs.Trust = api.Trust(answer) },
		},
		{
			flag: "workload", text: "Is it heavy on compute, on syscalls (files, processes, network), or light on both?",
			answers: []string{string(api.Compute), string(api.Syscalls), string(api.Light)},
			note:    func(answer string) { needs.Workload = api.Workload(answer) },
		},
		{
			flag: "own-kernel", text: "Does it need a Linux kernel of its own?",
			answers: []string{"yes", "no"},
			note:    func(answer string) { needs.OwnKernel = answer == "yes" },
		},
	}
}

func splitLanguages(answer string) []string {
	words := strings.FieldsFunc(answer, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;/&", r) })
	return slices.DeleteFunc(words, func(word string) bool { return word == "and" || !strings.ContainsFunc(word, unicode.IsLetter) })
}

// take accepts the start of an answer too, in either case.
func (q *question) take(text string) error {
	answer := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))), "-heavy")
	if len(q.answers) > 0 {
		at := slices.IndexFunc(q.answers, func(known string) bool { return answer != "" && strings.HasPrefix(known, answer) })
		if at < 0 {
			return fmt.Errorf("answer one of %s", strings.Join(q.answers, ", "))
		}
		answer = q.answers[at]
	} else if len(splitLanguages(answer)) == 0 {
		return errors.New("name at least one language")
	}
	q.note(answer)
	q.answered = true
	return nil
}

func (q *question) form() string {
	if len(q.answers) == 0 {
		return "LIST"
	}
	return strings.Join(q.answers, "|")
}

func addQuestionFlags(cmd *cobra.Command, questions []*question) {
	for _, q := range questions {
		cmd.Flags().Var(parsed{q.form(), q.take}, q.flag, "with --recommend, answers: "+q.text)
		completeFlag(cmd, q.flag, oneOf(q.answers...))
	}
}

// interview gets the answers that no flag gave. On a terminal it asks, and asks
// again; otherwise each is a line.
func (a *app) interview(questions []*question) error {
	_, person := terminalOf(a.stdin)
	lines := bufio.NewScanner(a.stdin)
	for _, q := range questions {
		for !q.answered {
			if person {
				fmt.Fprintf(a.stderr, "%s\n[%s] ", q.text, q.form())
			}
			if !lines.Scan() {
				return api.Errorf(api.Invalid, "there is no answer for --%s", q.flag).
					WithHint("give --%s %s, or a line on standard input for each question that no flag answers", q.flag, q.form())
			}
			if err := q.take(lines.Text()); err != nil && person {
				a.notef("%v", err)
			} else if err != nil {
				return api.Errorf(api.Invalid, "%.80q is no answer for --%s", lines.Text(), q.flag).WithHint("%v", err)
			}
		}
	}
	return nil
}

func (a *app) recommend(ctx context.Context, c *client.Client, needs api.Needs) error {
	r, err := c.Recommend(ctx, needs)
	if err != nil {
		return err
	}
	rows := [][]string{{"tier", string(r.Tier)}, {"reason", r.Reason}}
	if r.Problem == nil {
		rows = append(rows, []string{"start", took(r.StartMS) + ", measured now on the daemon's machine"})
	} else {
		rows = append(rows, []string{"start", "it does not work here: " + r.Problem.Cause}, []string{"fix", r.Problem.Fix})
	}
	if r.Caution != "" {
		rows = append(rows, []string{"warning", r.Caution})
	}
	return a.print(r, func() error { return a.printTable(rows) })
}
