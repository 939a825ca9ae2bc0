package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func namesModule(command *api.Command) bool {
	return len(command.Argv) > 0 && strings.HasSuffix(command.Argv[0], ".wasm")
}

// sendModule gives the daemon the file that a command names, if that is a module
// and the tier may be wasm.
func sendModule(ctx context.Context, c *client.Client, tier api.Tier, command *api.Command) error {
	if !namesModule(command) || (tier != api.Wasm && tier != api.AutoTier) {
		return nil
	}
	binary, err := readModule(command.Argv[0])
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the daemon then says that the command is not found
	}
	if err != nil {
		return err
	}
	module, err := c.EnsureModule(ctx, binary)
	command.Module = module.Digest
	return err
}

// sendModuleTo is the same for a sandbox that exists. Other commands cost no call.
func sendModuleTo(ctx context.Context, c *client.Client, box string, command *api.Command) error {
	if !namesModule(command) {
		return nil
	}
	sandbox, err := c.Box(box).Info(ctx)
	if err != nil {
		return err
	}
	return sendModule(ctx, c, sandbox.Tier, command)
}

func readModule(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	binary, err := io.ReadAll(io.LimitReader(file, int64(api.MaxModule)+1))
	if len(binary) > int(api.MaxModule) {
		err = cmp.Or[error](err, api.Errorf(api.TooLarge, "%s is past the limit of %s for a module", path, api.MaxModule).WithHint("strip its debugging information"))
	}
	return binary, err
}
