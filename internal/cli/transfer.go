package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

const (
	maxPassphrase = 4 << 10

	aboutRemotes = `

A remote is s3://BUCKET/PREFIX, or a folder of the daemon's machine, which needs an
admin. For S3 set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and as needed
AWS_SESSION_TOKEN, AWS_REGION and AWS_ENDPOINT_URL. FUMEHOOD_PASSPHRASE or
--passphrase-file encrypts all that is there; the first push decides.`
)

func (a *app) transferCommands() []*cobra.Command {
	var name, passphraseFile string
	// The remote is the argument at an index.
	withRemote := func(index int, run func(context.Context, *client.Client, api.Remote, []string) error) func(*cobra.Command, []string) error {
		return a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			remote, err := remoteAt(args[index], passphraseFile)
			if err != nil {
				return err
			}
			return run(ctx, c, remote, args)
		})
	}
	push := &cobra.Command{
		Use: "push SNAPSHOT DEST", Short: "Send a snapshot to a folder or to S3",
		Long:    "Send what a remote lacks of a snapshot, and print its name there. The image that it\nrests on is not sent." + aboutRemotes,
		Example: "  fumehood snapshots push dev:ready s3://team/sandboxes",
		Args:    takes(2, 2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return completeSnapshots(cmd, args, typed)
			}
			return completeRemote(cmd, args[1:], typed)
		},
		RunE: withRemote(1, func(ctx context.Context, c *client.Client, remote api.Remote, args []string) error {
			done, err := c.PushSnapshot(ctx, args[0], api.Transfer{Remote: remote, Name: name})
			if err != nil {
				return err
			}
			return a.printTransfer(done, "sent", done.Name)
		}),
	}
	push.Flags().StringVar(&name, "name", "", "its `NAME` there (default: its own)")
	commands := []*cobra.Command{push, {
		Use: "pull SOURCE NAME", Short: "Fetch a snapshot from a folder or from S3, and print its id",
		Long:    "Fetch a snapshot, and print its id. It then serves as --image snapshot:NAME." + aboutRemotes,
		Example: "  fumehood snapshots pull s3://team/sandboxes ready",
		Args:    takes(2, 2), ValidArgsFunction: completeRemote,
		RunE: withRemote(0, func(ctx context.Context, c *client.Client, remote api.Remote, args []string) error {
			done, err := c.PullSnapshot(ctx, api.Transfer{Remote: remote, Name: args[1]})
			if err != nil {
				return err
			}
			return a.printTransfer(done, "fetched", done.Snapshot.ID)
		}),
	}, {
		Use: "remote SOURCE", Short: "List the snapshots in a folder or in S3",
		Long:    "List the snapshots that a remote has." + aboutRemotes,
		Example: "  fumehood snapshots remote s3://team/sandboxes",
		Args:    takes(1, 1), ValidArgsFunction: completeRemote,
		RunE: withRemote(0, a.listRemote),
	}}
	for _, cmd := range commands {
		cmd.Flags().StringVar(&passphraseFile, "passphrase-file", "", "read the remote's passphrase from `FILE`")
	}
	return commands
}

func (a *app) printTransfer(done api.Transferred, verb, line string) error {
	return a.print(done, func() error {
		a.warn(done.Snapshot.Warnings)
		a.notef("%s %d objects, %s", verb, done.Objects, done.Bytes)
		return a.printLines([]string{line})
	})
}

func (a *app) listRemote(ctx context.Context, c *client.Client, remote api.Remote, _ []string) error {
	snapshots, err := c.RemoteSnapshots(ctx, remote)
	if err != nil {
		return err
	}
	return printList(a, snapshots, []string{"NAME", "KIND", "IMAGE", "CREATED"}, func(s api.Snapshot) []string {
		if a.warn(s.Warnings); s.Kind == "" {
			return []string{s.Name, "damaged", "-", "-"}
		}
		if s.Image == api.HostImage {
			s.Image += " (tied to a machine)"
		}
		return []string{s.Name, string(s.Kind), s.Image, when(s.CreatedAt)}
	})
}

// remoteAt adds what the environment knows. Keys go to the daemon only for S3.
func remoteAt(place, passphraseFile string) (remote api.Remote, err error) {
	remote = api.Remote{URL: place, Passphrase: os.Getenv("FUMEHOOD_PASSPHRASE")}
	if passphraseFile != "" {
		if remote.Passphrase, err = readPassphrase(passphraseFile); err != nil {
			return remote, err
		}
	}
	switch {
	case strings.HasPrefix(place, "s3://"):
		remote.Endpoint = cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
		remote.Region = cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
		remote.AccessKey, remote.SecretKey = os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
		remote.SessionToken = os.Getenv("AWS_SESSION_TOKEN")
	case place == "" || strings.Contains(place, "://"):
		err = api.Errorf(api.Invalid, "a remote is s3://BUCKET/PREFIX or a folder").WithHint("for another service than Amazon's, set AWS_ENDPOINT_URL")
	case !strings.HasPrefix(place, "/"): // which on Windows is absolute only for the daemon
		remote.URL, err = filepath.Abs(place)
	}
	return remote, err
}

func readPassphrase(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", api.Errorf(api.Invalid, "read the passphrase: %v", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxPassphrase+1))
	if err != nil {
		return "", api.Errorf(api.Invalid, "read the passphrase: %v", err)
	}
	// An empty one would encrypt nothing, and JSON would spoil bytes that are no text.
	passphrase := strings.TrimRight(string(text), "\r\n")
	if passphrase == "" || len(text) > maxPassphrase || !utf8.ValidString(passphrase) {
		return "", api.Errorf(api.Invalid, "%s must hold a passphrase: text of 1 to %d bytes", path, maxPassphrase)
	}
	return passphrase, nil
}

func completeRemote(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}
