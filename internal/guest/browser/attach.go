package browser

import (
	"context"
	"encoding/json"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/browser/devtools"
)

// Client is a DevTools connection to the whole browser, such as Playwright's
// connectOverCDP wants. One goroutine may send while another receives.
type Client struct {
	in     *instance
	client *devtools.Client
}

// Attach starts Chromium if need be. The client outlasts ctx, and must be closed.
func (b *Browser) Attach(ctx context.Context) (*Client, error) {
	in, err := b.acquire(ctx)
	if err != nil {
		return nil, err
	}
	client, err := in.root.Conn.Attach(ctx)
	if err != nil {
		return nil, err
	}
	return &Client{in: in, client: client}, nil
}

// Send passes on a command.
func (c *Client) Send(message []byte) (err error) {
	var command devtools.Message
	if json.Unmarshal(message, &command) != nil || command.ID == nil || command.Method == "" {
		return api.Errorf(api.Invalid, "%.60q is not a DevTools command", message)
	}
	// Playwright would divert our downloads, to a path of the machine that it runs on.
	var scope struct{ BrowserContextID string }
	if command.Method == "Browser.setDownloadBehavior" && json.Unmarshal(command.Params, &scope) == nil && scope.BrowserContextID == "" {
		if command.Params, err = json.Marshal(c.in.browser.downloads.behaviour()); err != nil {
			return err
		}
	}
	return c.client.Send(command)
}

// Receive returns the next reply or event, and io.EOF once the client is closed
// or the browser has ended.
func (c *Client) Receive() ([]byte, error) { return c.client.Receive() }

// Close detaches the client.
func (c *Client) Close() {
	c.client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), quitTimeout)
	defer cancel()
	_ = c.in.directDownloads(ctx) // Chromium resets what a client had set; it may also have ended
}
