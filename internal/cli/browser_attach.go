package cli

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"io"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (b *browserVerbs) attachVerb() *cobra.Command {
	var port int
	cmd := &cobra.Command{
		Use: "attach", Short: "Serve the browser to Playwright or Puppeteer on this machine", Args: takes(0, 0),
		Long: `Listen on loopback until interrupted, and print a URL for Playwright's
connectOverCDP. Whoever knows the URL can drive the browser.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := b.send(cmd.Context(), api.BrowserAction{Type: api.BrowserTabs}); err != nil {
				return err
			}
			box, err := b.box()
			if err != nil {
				return err
			}
			listener, err := listenOnLoopback(port)
			if err != nil {
				return err
			}
			defer listener.Close()
			path := "/" + rand.Text()
			url := "ws://" + listener.Addr().String() + path
			if err := b.printLine(map[string]string{"url": url}, url); err != nil {
				return err
			}
			return (&http.Server{Handler: b.relayDevTools(box.Browser(), path), ReadHeaderTimeout: time.Minute}).Serve(listener)
		},
	}
	cmd.Flags().Var(countLimit(&port), "port", "the port to listen on (default: any free one)")
	return cmd
}

func (b *browserVerbs) relayDevTools(browser client.Browser, path string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.URL.Path), []byte(path)) != 1 {
			http.NotFound(w, r)
			return
		}
		far, err := browser.DevTools(r.Context())
		if err != nil {
			b.report(err)
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer far.CloseNow() //nolint:errcheck // it may be closed
		near, err := websocket.Accept(w, r, nil)
		if err != nil {
			return // Accept has answered
		}
		near.SetReadLimit(-1)
		go passMessages(r.Context(), far, near)
		passMessages(r.Context(), near, far)
	}
}

func passMessages(ctx context.Context, to, from *websocket.Conn) {
	defer to.Close(websocket.StatusNormalClosure, "")
	for {
		kind, message, err := from.Reader(ctx)
		if err != nil {
			return
		}
		copied, err := to.Writer(ctx, kind)
		if err == nil {
			_, err = io.Copy(copied, message)
		}
		if err != nil || copied.Close() != nil {
			return
		}
	}
}
