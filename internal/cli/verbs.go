package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

// boxFirst makes a command of the form "NAME BOX VERB", which cobra does not
// have. Its verbs are built only when it runs, and get the sandbox from box.
func (a *app) boxFirst(cmd *cobra.Command, verbs func(box func() (client.Box, error)) []*cobra.Command) *cobra.Command {
	build := func(name string) *cobra.Command {
		inner := &cobra.Command{
			Use: cmd.Name(), Short: cmd.Short, Long: cmd.Long, Example: cmd.Example, SilenceErrors: true, SilenceUsage: true,
			Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: cmd.CommandPath() + " BOX"},
			CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
			Args:              cobra.ArbitraryArgs,
		}
		inner.SetIn(a.stdin)
		inner.SetOut(a.stdout)
		inner.SetErr(a.stderr)
		inner.SetFlagErrorFunc(cmd.FlagErrorFunc())
		inner.PersistentFlags().BoolVar(&a.json, "json", a.json, "print one JSON value")
		return family(inner, verbs(func() (client.Box, error) {
			c, err := connect()
			return c.Box(name), err
		})...)
	}
	cmd.DisableFlagParsing = true
	cmd.SetHelpFunc(func(*cobra.Command, []string) { _ = build("").Help() })
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) != 1 {
			return completeBox(cmd, args, typed)
		}
		for _, verb := range build("").Commands() {
			words = append(words, cobra.CompletionWithDesc(verb.Name(), verb.Short))
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		at := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
		if at < 0 {
			return cmd.Help()
		}
		inner, rest := build(args[at]), slices.Delete(slices.Clone(args), at, at+1)
		verb, _, _ := inner.Find(rest)
		if verb == inner {
			// With BOX left out, the verb is in its place.
			if verb, _, _ = inner.Find(args); verb != inner {
				if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
					return verb.Help()
				}
				return misuse(verb, "name the sandbox before %s", verb.Name())
			}
		}
		inner.SetArgs(shieldNegatives(verb, rest))
		return inner.ExecuteContext(cmd.Context())
	}
	return cmd
}

// shield is in no argument that a system can pass.
const shield = "\x00"

// shieldNegatives keeps a number such as -3 from being read as a flag.
func shieldNegatives(verb *cobra.Command, args []string) []string {
	takesValue := func(arg string) bool {
		flag := verb.Flags().Lookup(strings.TrimPrefix(arg, "--"))
		if len(arg) == 2 && arg[0] == '-' {
			flag = verb.Flags().ShorthandLookup(arg[1:])
		}
		return strings.HasPrefix(arg, "-") && flag != nil && flag.NoOptDefVal == ""
	}
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if _, err := strconv.ParseFloat(arg, 64); err == nil && arg[0] == '-' && (i == 0 || !takesValue(args[i-1])) {
			args[i] = shield + arg
		}
	}
	return args
}

func unshielded(args []string) []string {
	for i, arg := range args {
		args[i] = strings.TrimPrefix(arg, shield)
	}
	return args
}

func parseWholeNumbers(args []string) ([]int, error) {
	numbers := make([]int, len(args))
	for i, arg := range args {
		var err error
		if numbers[i], err = strconv.Atoi(arg); err != nil {
			return nil, api.Errorf(api.Invalid, "%.40q is not a whole number", arg)
		}
	}
	return numbers, nil
}
