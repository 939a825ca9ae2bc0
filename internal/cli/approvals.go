package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (a *app) approvalsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "approvals [ID]",
		Short: "List the requests that wait for a person, or show one",
		Long: `List the requests and connections that an "ask" rule holds, and agents' questions.
With an ID, show the request as it would be sent, with placeholders for secrets.`,
		Example: `  fumehood approvals
  fumehood approvals 3f9a1c0b`,
		Args:              takes(0, 1),
		ValidArgsFunction: completeApproval,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			approvals, err := c.Approvals(ctx)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return printList(a, approvals, []string{"ID", "SANDBOX", "STEP", "ASKED", "EXPIRES", "WHAT"}, func(p api.Approval) []string {
					return []string{p.ID, cmp.Or(p.SandboxName, p.Sandbox), stepOrDash(p.Step), when(p.CreatedAt), when(p.ExpiresAt), clipped(visible(p.Target))}
				})
			}
			at := slices.IndexFunc(approvals, func(p api.Approval) bool { return p.ID == args[0] })
			if at < 0 {
				return api.Errorf(api.NotFound, "nothing waits under the id %q", args[0]).WithHint("list what does with: fumehood approvals")
			}
			return a.print(approvals[at], func() error { return a.printApproval(approvals[at]) })
		}),
	}
}

func (a *app) printApproval(p api.Approval) error {
	err := a.printTable([][]string{
		{"id", p.ID}, {"sandbox", cmp.Or(p.SandboxName, p.Sandbox)}, {"step", stepOrDash(p.Step)},
		{"rule", p.Rule}, {"asked", when(p.CreatedAt)}, {"expires", when(p.ExpiresAt)},
	})
	if err != nil {
		return err
	}
	if p.Question {
		return a.printLines(inMargin(strings.Split(p.Target, "\n")))
	}
	if p.Method == "" {
		return a.printLines([]string{"", "A connection to " + visible(p.Target) + ". What it will carry cannot be shown."})
	}
	request := []string{p.Method + " " + p.URL}
	for _, name := range slices.Sorted(maps.Keys(p.Headers)) {
		for _, value := range p.Headers[name] {
			request = append(request, name+": "+value)
		}
	}
	if p.Body != "" {
		request = append(append(request, ""), strings.Split(p.Body, "\n")...)
	}
	lines := inMargin(request)
	if p.BodyTruncated {
		lines = append(lines, "", "More of the body follows, which is not shown.")
	}
	return a.printLines(lines)
}

// inMargin keeps the text of a sandbox or a model from passing for ours.
func inMargin(text []string) []string {
	lines := []string{""}
	for _, line := range text {
		lines = append(lines, "| "+visible(line))
	}
	return lines
}

// visible also spells out what takes no room on a screen, and so could be
// approved without being seen.
func visible(text string) string {
	return spellOut(text, func(r rune) bool {
		return !unicode.IsPrint(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
	})
}

// answered is what approve and deny print under --json.
type answered struct {
	ID      string      `json:"id"`
	Verdict api.Verdict `json:"verdict"`
}

func (a *app) approveCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "approve ID",
		Short:             "Let a waiting request go on",
		Example:           "  fumehood approve 3f9a1c0b",
		Args:              takes(1, 1),
		ValidArgsFunction: completeApproval,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			if err := c.Approve(ctx, args[0]); err != nil {
				return err
			}
			return a.print(answered{args[0], api.Allow}, nil)
		}),
	}
}

func (a *app) denyCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:               "deny ID",
		Short:             "Refuse a waiting request",
		Example:           "  fumehood deny 3f9a1c0b --reason 'use the test account'",
		Args:              takes(1, 1),
		ValidArgsFunction: completeApproval,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			if err := c.Deny(ctx, args[0], reason); err != nil {
				return err
			}
			return a.print(answered{args[0], api.Deny}, nil)
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "`TEXT` to show the command that made the request")
	return cmd
}
