package workstation

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"slices"
	"time"

	"github.com/fumehood/fumehood/internal/guest/browser"
	"github.com/fumehood/fumehood/internal/wire"
)

const (
	streamPatience = time.Minute
	// maxDevToolsMessage is room for the files that Playwright sends in one.
	maxDevToolsMessage = 100 << 20
)

func (w *workstation) view(stream *wire.Stream, control *bool) error {
	viewer, err := w.desktop.VNC(context.Background(), *control)
	if err != nil {
		return err
	}
	return join(stream, viewer)
}

func (w *workstation) attach(stream *wire.Stream, _ *struct{}) error {
	ctx, cancel := context.WithTimeout(context.Background(), streamPatience)
	defer cancel()
	if w.desktop != nil {
		if err := w.desktop.Ready(ctx, wire.Readiness{Windows: true}); err != nil {
			return err
		}
	}
	client, err := w.browser.Attach(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	near, far := net.Pipe()
	go passToBrowser(client, far)
	go passFromBrowser(far, client)
	return join(stream, near)
}

func join(stream *wire.Stream, conn net.Conn) error {
	defer conn.Close()
	if err := stream.Send(struct{}{}); err != nil {
		return err
	}
	_ = stream.Join(wire.Whole{ReadWriteCloser: conn}) // an error frame could land in the middle of another
	return stream.Close()
}

func passToBrowser(client *browser.Client, from io.ReadCloser) {
	defer from.Close()
	messages := bufio.NewScanner(from)
	messages.Buffer(nil, maxDevToolsMessage)
	messages.Split(func(data []byte, _ bool) (int, []byte, error) {
		if end := bytes.IndexByte(data, 0); end >= 0 {
			return end + 1, data[:end], nil
		}
		return 0, nil, nil
	})
	for messages.Scan() {
		if client.Send(messages.Bytes()) != nil {
			break
		}
	}
}

func passFromBrowser(to io.WriteCloser, client *browser.Client) {
	defer to.Close()
	for {
		message, err := client.Receive()
		if err == nil {
			_, err = to.Write(append(slices.Clip(message), 0))
		}
		if err != nil {
			return
		}
	}
}
