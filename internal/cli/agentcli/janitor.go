package agentcli

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/client"
	"github.com/fumehood/fumehood/internal/cli"
	"github.com/fumehood/fumehood/internal/mcp"
)

const janitorCommand = "mcp-janitor"

// Janitor releases the sandbox of an MCP server that was killed, which it knows by
// the end of a pipe from that server. A short lease would need no process, but would
// also take the files of a client that is only suspended.
func Janitor(kit cli.Kit) *cobra.Command {
	return &cobra.Command{
		Use: janitorCommand + " OWNER", Hidden: true, Args: cli.Takes(1, 1),
		RunE: kit.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			stdin, _, _ := kit.Streams()
			if dismissed, _ := stdin.Read(make([]byte, 1)); dismissed > 0 {
				return nil
			}
			ctx, cancel := context.WithTimeout(ctx, farewellTimeout)
			defer cancel()
			_, err := mcp.Release(ctx, c, args[0])
			return err
		}),
	}
}

func startJanitor(owner string) (dismiss func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	janitor := exec.Command(self, janitorCommand, owner)
	janitor.SysProcAttr = apart()
	pipe, err := janitor.StdinPipe()
	if err == nil {
		err = janitor.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the process that cleans up after a kill: %w", err)
	}
	return func() {
		_, _ = pipe.Write([]byte{0}) // if it has ended, so much the better
		_ = janitor.Wait()
	}, nil
}
