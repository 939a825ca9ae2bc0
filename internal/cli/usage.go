package cli

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
)

// many is the upper bound of a command that takes any number of arguments.
const many = math.MaxInt

// misuse is the error for a command line that makes no sense.
func misuse(cmd *cobra.Command, format string, args ...any) error {
	return api.Errorf(api.Invalid, format, args...).
		WithHint("usage: %s; see '%s --help'", cmd.UseLine(), cmd.CommandPath())
}

// takes checks the number of a command's arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return misuse(cmd, "an argument is missing")
		case len(args) > most:
			return misuse(cmd, "unexpected argument %q", args[most])
		}
		return nil
	}
}

// family makes parent a command that only holds others. Left to itself, cobra
// would answer a mistyped subcommand with help and exit code 0.
func family(parent *cobra.Command, children ...*cobra.Command) *cobra.Command {
	parent.AddCommand(children...)
	parent.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return misuse(cmd, "unknown command %q", args[0])
		}
		return cmd.Help()
	}
	return parent
}
