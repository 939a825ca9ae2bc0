package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

// completionTimeout keeps a slow daemon from freezing the shell.
const completionTimeout = 2 * time.Second

// suggest completes a word with what list gets from the daemon, leaving out
// what is on the line already. It starts no daemon, and fails in silence.
func suggest[T any](list func(context.Context, *client.Client, []string) ([]T, error), word func(T) cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		c, err := client.FromEnv()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		items, _ := list(ctx, c, args)
		var words []cobra.Completion
		for _, item := range items {
			if next := word(item); !slices.Contains(args, next) {
				words = append(words, next)
			}
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeBoxes completes any argument as a sandbox.
func completeBoxes(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	list := func(ctx context.Context, c *client.Client, _ []string) ([]api.Sandbox, error) { return c.List(ctx) }
	return suggest(list, func(box api.Sandbox) cobra.Completion { return cmp.Or(box.Name, box.ID) })(cmd, args, typed)
}

// completeBox completes the first argument as a sandbox.
func completeBox(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return completeBoxes(cmd, args, typed)
}

// completeJob completes the arguments BOX JOB.
func completeJob(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) != 1 {
		return completeBox(cmd, args, typed)
	}
	list := func(ctx context.Context, c *client.Client, args []string) ([]api.Job, error) {
		return c.Box(args[0]).Jobs(ctx)
	}
	return suggest(list, func(job api.Job) cobra.Completion {
		return cobra.CompletionWithDesc(strconv.Itoa(job.ID), printable(clipped(shellWords(job.Argv))))
	})(cmd, args, typed)
}

func completeImages(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	list := func(ctx context.Context, c *client.Client, _ []string) ([]api.Image, error) { return c.Images(ctx) }
	return suggest(list, func(image api.Image) cobra.Completion { return printable(image.Ref) })(cmd, args, typed)
}

func completeTokens(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	list := func(ctx context.Context, c *client.Client, _ []string) ([]api.Token, error) { return c.Tokens(ctx) }
	return suggest(list, func(token api.Token) cobra.Completion { return token.ID })(cmd, args, typed)
}

func completeSecrets(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	list := func(ctx context.Context, c *client.Client, _ []string) ([]api.Secret, error) { return c.Secrets(ctx) }
	return suggest(list, func(secret api.Secret) cobra.Completion { return secret.Name })(cmd, args, typed)
}

// completeApproval completes the first argument as something that waits for a person.
func completeApproval(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	list := func(ctx context.Context, c *client.Client, _ []string) ([]api.Approval, error) {
		return c.Approvals(ctx)
	}
	return suggest(list, func(approval api.Approval) cobra.Completion {
		return cobra.CompletionWithDesc(approval.ID, clipped(visible(approval.Target)))
	})(cmd, args, typed)
}

// completeFlag says how the value of one of cmd's flags is completed.
func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // there is no such flag
	}
}

func oneOf(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}
