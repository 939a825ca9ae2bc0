package wire

import (
	"context"
	"time"

	"github.com/fumehood/fumehood/api"
)

// holdPatience is how long a hold waits for calls that cannot be taken up again.
const holdPatience = 5 * time.Second

var errBusy = api.Errorf(api.Conflict, "a file transfer, a watch, a cell, a desktop action or a command's unread input is under way in the sandbox").
	WithHint("try again when it has ended")

// Hold closes every connection, for a checkpoint. New calls wait for release,
// after which the streams of jobs go on from where they were. Forwards are cut,
// and any other call must end soon. There is one hold at a time.
func (c *Client) Hold(ctx context.Context) (release func(), err error) {
	releaseDesktop, err := c.Desktop.calls.hold(ctx)
	if err != nil {
		return nil, err
	}
	releaseGuest, err := c.hold(ctx)
	if err != nil {
		releaseDesktop()
		return nil, err
	}
	return func() {
		releaseGuest()
		releaseDesktop()
	}, nil
}

func (c *Client) hold(ctx context.Context) (release func(), err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, holdPatience, errBusy)
	defer cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.awaitRelease(ctx); err != nil {
		return nil, err
	}
	held := make(chan struct{})
	c.held = held
	if c.firm > 0 {
		c.settled = make(chan struct{})
		if err := c.awaitUnlocked(ctx, c.settled); err != nil {
			c.held, c.settled = nil, nil
			close(held)
			return nil, err
		}
	}
	for stream := range c.streams {
		_ = stream.Close()
	}
	clear(c.streams)
	c.idle = nil
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.held = nil
		close(held)
	}, nil
}

// The client's lock is held for these three.

func (c *Client) awaitRelease(ctx context.Context) error {
	for c.held != nil {
		if err := c.awaitUnlocked(ctx, c.held); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) awaitUnlocked(ctx context.Context, event <-chan struct{}) error {
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *Client) dropFirm() {
	if c.firm--; c.firm == 0 && c.settled != nil {
		close(c.settled)
		c.settled = nil
	}
}

// loosen lets a hold cut the call from now on.
func (k *call) loosen() {
	k.client.mu.Lock()
	defer k.client.mu.Unlock()
	k.loose = true
	k.client.dropFirm()
}

func (k *call) wasCut() bool {
	k.client.mu.Lock()
	defer k.client.mu.Unlock()
	return k.client.streams != nil && !k.client.streams[k.Stream]
}
