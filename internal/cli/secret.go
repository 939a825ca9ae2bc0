package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (a *app) secretCommand() *cobra.Command {
	return family(&cobra.Command{
		Use:   "secret",
		Short: "Manage secrets, which sandboxes use and never see",
		Example: `  fumehood secret set API_KEY --host api.example.com < key.txt
  fumehood run --secret API_KEY --allow api.example.com -- ./agent`,
	}, a.secretSetCommand(), a.secretListCommand(), a.secretRemoveCommand())
}

func (a *app) secretSetCommand() *cobra.Command {
	var spec api.SecretSpec
	cmd := &cobra.Command{
		Use:   "set NAME --host HOST[:PORT]",
		Short: "Store a secret, whose value comes on standard input",
		Long: `Store a secret, in place of any of the same name. Its value comes on standard
input, less one line ending. A sandbox with --secret NAME sees a placeholder,
which is swapped for the value in the headers of requests to the secret's hosts.`,
		Example: `  gh auth token | fumehood secret set GH_TOKEN --host github.com --host api.github.com
  fumehood secret set PASSWORD --host shop.example.com --field /login:password`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 1 || len(args) == 1 && strings.Contains(args[0], "="): // not quoted: it may be the value
				return misuse(cmd, "give only the name here, and the value on standard input")
			case len(args) == 1 && len(spec.Hosts) == 0:
				return misuse(cmd, "--host is missing")
			}
			return takes(1, 1)(cmd, args)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) (err error) {
			if spec.Value, err = a.readSecret(args[0]); err != nil {
				return err
			}
			secret, err := c.SetSecret(ctx, args[0], spec)
			if err != nil {
				return err
			}
			return a.print(secret, nil)
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&spec.Hosts, "host", nil, "a `HOST[:PORT]` or *.domain that gets it, over TLS unless http:// comes first; repeatable")
	flags.Var(repeated(&spec.Fields, "PATH:NAME", parseSecretField), "field", "also swap it in this form or JSON field, on this URL path; repeatable")
	flags.BoolVar(&spec.Exclusive, "exclusive", false, "refuse requests to its hosts that have any other credential")
	return cmd
}

// parseSecretField reads PATH:NAME. The path may hold colons.
func parseSecretField(text string) (api.SecretField, error) {
	at := strings.LastIndexByte(text, ':')
	if at <= 0 || at == len(text)-1 {
		return api.SecretField{}, errors.New("write it as PATH:NAME, such as /login:password")
	}
	return api.SecretField{Path: text[:at], Name: text[at+1:]}, nil
}

func (a *app) readSecret(name string) (string, error) {
	if _, ok := terminalOf(a.stdin); ok {
		return a.promptSecret(name)
	}
	data, err := io.ReadAll(io.LimitReader(a.stdin, int64(api.MaxSecret)+int64(len("\r\n"))+1))
	if err != nil {
		return "", fmt.Errorf("read the secret's value: %w", err)
	}
	value, ended := strings.CutSuffix(string(data), "\n")
	if ended {
		value = strings.TrimSuffix(value, "\r")
	}
	if api.Size(len(value)) > api.MaxSecret {
		return "", api.Errorf(api.TooLarge, "the secret's value is larger than %v", api.MaxSecret)
	}
	return value, nil
}

// promptSecret reads a line in raw mode, where Ctrl-C is a key and so cannot
// leave the terminal without its echo.
func (a *app) promptSecret(name string) (string, error) {
	const longestLine = 4096 // package term drops what is typed past this
	restore, err := a.rawMode()
	if err != nil {
		return "", err
	}
	defer restore()
	keys := struct {
		io.Reader
		io.Writer
	}{a.stdin, a.stderr}
	value, err := term.NewTerminal(keys, "").ReadPassword("Value of " + printable(name) + ": ")
	switch {
	case errors.Is(err, io.EOF):
		fmt.Fprint(a.stderr, "\r\n")
		return "", api.Errorf(api.Invalid, "no value was given")
	case err != nil:
		return "", fmt.Errorf("read the secret's value: %w", err)
	case len(value) >= longestLine:
		return "", api.Errorf(api.TooLarge, "the value is too long to type").WithHint("pipe it in, or redirect a file")
	}
	return value, nil
}

func (a *app) secretListCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "ls",
		Aliases:           []string{"list"},
		Short:             "List secrets, without their values",
		Example:           "  fumehood secret ls",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			secrets, err := c.Secrets(ctx)
			if err != nil {
				return err
			}
			return printList(a, secrets, []string{"NAME", "HOSTS", "FIELDS", "EXCLUSIVE", "UPDATED"}, func(s api.Secret) []string {
				fields := make([]string, len(s.Fields))
				for i, field := range s.Fields {
					fields[i] = field.Path + ":" + field.Name
				}
				return []string{s.Name, strings.Join(s.Hosts, ","), cmp.Or(strings.Join(fields, ","), "-"), strconv.FormatBool(s.Exclusive), when(s.UpdatedAt)}
			})
		}),
	}
}

func (a *app) secretRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "rm NAME...",
		Aliases:           []string{"remove"},
		Short:             "Remove secrets",
		Example:           "  fumehood secret rm API_KEY",
		Args:              takes(1, many),
		ValidArgsFunction: completeSecrets,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, names []string) error {
			return a.removeEach(names, func(name string) error { return c.RemoveSecret(ctx, name) })
		}),
	}
}
