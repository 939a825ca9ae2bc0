package preset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"time"

	"github.com/fumehood/fumehood/api"
)

const (
	askTimeout = 30 * time.Second
	maxAnswer  = 4 << 20
)

// client is a package client on this machine.
type client struct {
	preset string
	name   string   // what errors call it
	env    []string // keeps it from using the network
}

// ask returns the output of a command. Neither that nor its complaints may go
// into an error or a log, since settings hold credentials.
func (c client) ask(ctx context.Context, argv ...string) ([]byte, error) {
	bounded, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	cmd := exec.CommandContext(bounded, argv[0], argv[1:]...)
	cmd.Dir = "/" // where no project has settings of its own
	cmd.Env = append(cmd.Environ(), c.env...)
	answer := &boundedBuffer{}
	cmd.Stdout, cmd.WaitDelay = answer, time.Second

	switch err := cmd.Run(); {
	case err == nil:
		return answer.data, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return nil, c.unusable("%s is not on the daemon's PATH", argv[0])
	default:
		return nil, c.unusable("%s is missing or cannot read them (%v)", c.name, err)
	}
}

func (c client) askJSON(ctx context.Context, into any, argv ...string) error {
	answer, err := c.ask(ctx, argv...)
	if err == nil && json.Unmarshal(answer, into) != nil {
		return c.unusable("its answer is not the JSON that was expected")
	}
	return err
}

func (c client) unusable(why string, args ...any) error {
	return api.Errorf(api.Unsupported, "%s takes its hosts from the settings of %s on the daemon's machine, and %s", c.preset, c.name, fmt.Sprintf(why, args...)).
		WithHint("set %s up there, or allow the hosts by name", c.name)
}

func (c client) noServer() error { return c.unusable("those name no HTTP server beyond loopback") }

type boundedBuffer struct{ data []byte }

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if len(b.data)+len(data) > maxAnswer {
		return 0, io.ErrShortBuffer
	}
	b.data = append(b.data, data...)
	return len(data), nil
}
