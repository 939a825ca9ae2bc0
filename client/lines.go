package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"strconv"

	"github.com/fumehood/fumehood/api"
)

// lines reads a reply that has one JSON value on each line.
type lines struct {
	client *Client
	body   io.ReadCloser
	reader *bufio.Reader
}

func (c *Client) openLines(ctx context.Context, r request) (*lines, error) {
	body, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	return &lines{client: c, body: body, reader: bufio.NewReaderSize(body, 32<<10)}, nil
}

// next decodes a line. It returns io.EOF only where the daemon ended the reply.
func (l *lines) next(ctx context.Context, into any) error {
	line, err := l.reader.ReadBytes('\n')
	switch {
	case errors.Is(err, io.EOF) && len(line) == 0:
		return err
	case errors.Is(err, io.EOF) && !json.Valid(line):
		return l.client.explain(ctx, io.ErrUnexpectedEOF)
	case err != nil && !errors.Is(err, io.EOF):
		return l.client.explain(ctx, err)
	}
	if event, ok := into.(*api.Event); ok && decodeStdout(line, event) {
		return nil
	}
	if err := json.Unmarshal(line, into); err != nil {
		return l.client.garbled(err)
	}
	return nil
}

// decodeStdout reads the usual line of output as the daemon spells it, and
// reports false for any other. Package json would take several times as long.
func decodeStdout(line []byte, event *api.Event) bool {
	rest, opens := bytes.CutPrefix(line, []byte(`{"stdout":"`))
	encoded, rest, _ := bytes.Cut(rest, []byte(`"`))
	rest, follows := bytes.CutPrefix(rest, []byte(`,"offset":`))
	rest, closes := bytes.CutSuffix(rest, []byte("}\n"))
	if !opens || !follows || !closes {
		return false
	}
	data, dataErr := base64.StdEncoding.AppendDecode(nil, encoded)
	offset, offsetErr := strconv.ParseInt(string(rest), 10, 64)
	if dataErr != nil || offsetErr != nil {
		return false
	}
	*event = api.Event{Stdout: data, Offset: offset}
	return true
}

func (l *lines) close() { l.body.Close() }

// release closes a reply whose last line has been read. Reading on to its end
// saves the connection for another request, and nobody needs to wait for that.
func (l *lines) release() {
	go func() {
		defer l.close()
		_, _ = io.Copy(io.Discard, l.body)
	}()
}
