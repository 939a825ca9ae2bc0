package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/fumehood/fumehood/api"
)

const (
	inputPiece = 256 << 10
	atTheEnd   = -1 // the offset of input that is appended to whatever came before
)

// Jobs returns every command of the sandbox, oldest first, ended ones too.
func (b Box) Jobs(ctx context.Context) ([]api.Job, error) {
	return fetch[[]api.Job](ctx, b.client, request{method: http.MethodGet, path: b.route("/jobs")})
}

// Job is a handle on one command of a sandbox.
type Job struct {
	box Box
	id  int
}

// Job returns a handle on the job with this id, and asks nothing.
func (b Box) Job(id int) Job { return Job{box: b, id: id} }

// Info describes the job.
func (j Job) Info(ctx context.Context) (api.Job, error) {
	return fetch[api.Job](ctx, j.box.client, request{method: http.MethodGet, path: j.route("")})
}

// Output streams what the job has written so far, from offset on.
func (j Job) Output(ctx context.Context, offset int64) (*Stream, error) {
	return j.stream(ctx, offset, false)
}

// Follow is like [Job.Output], and goes on until the job ends.
func (j Job) Follow(ctx context.Context, offset int64) (*Stream, error) {
	return j.stream(ctx, offset, true)
}

// Signal sends a signal, such as "TERM", to the job's process group. "KILL"
// reaches all that the job started.
func (j Job) Signal(ctx context.Context, signal string) error {
	return j.box.client.do(ctx, request{method: http.MethodPost, path: j.route("/signal"), json: api.Signal{Signal: signal}})
}

// Resize changes the size of the job's terminal.
func (j Job) Resize(ctx context.Context, size api.TerminalSize) error {
	return j.box.client.do(ctx, request{method: http.MethodPost, path: j.route("/resize"), json: size})
}

// Feed makes input the whole standard input of a job that has OpenStdin, and
// then closes that. Each byte arrives once, even across a restart of the daemon.
// It fails with [api.Conflict] if the job ends or stops reading first.
func (j Job) Feed(ctx context.Context, input io.Reader) error {
	var offset int64
	send := func(data []byte, last bool) error {
		err := j.box.client.insist(ctx, func() error { return j.send(ctx, offset, data, last) })
		offset += int64(len(data))
		return err
	}
	if err := eachPiece(input, func(data []byte) error { return send(data, false) }); err != nil {
		return err
	}
	return send(nil, true)
}

// Append adds input to what the job was sent before, by anyone, and leaves its
// standard input open. Unlike [Job.Feed] it cannot safely try a piece again.
func (j Job) Append(ctx context.Context, input io.Reader) error {
	return eachPiece(input, func(data []byte) error { return j.send(ctx, atTheEnd, data, false) })
}

// CloseStdin tells the job that no more input comes.
func (j Job) CloseStdin(ctx context.Context) error { return j.send(ctx, atTheEnd, nil, true) }

func (j Job) send(ctx context.Context, offset int64, data []byte, last bool) error {
	query := url.Values{"offset": {strconv.FormatInt(offset, 10)}, "close": {strconv.FormatBool(last)}}
	// A copy, since the transport may still be reading after an early reply.
	body := bytes.NewReader(bytes.Clone(data))
	return j.box.client.do(ctx, request{method: http.MethodPost, path: j.route("/stdin"), query: query, raw: body})
}

// eachPiece hands on what input yields as soon as it does, so that typing works.
func eachPiece(input io.Reader, send func([]byte) error) error {
	piece := make([]byte, inputPiece)
	for {
		n, err := input.Read(piece)
		if n > 0 {
			if err := send(piece[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (j Job) stream(ctx context.Context, offset int64, follow bool) (*Stream, error) {
	s := &Stream{ctx: ctx, client: j.box.client, follow: follow, offset: offset}
	if err := s.connect(j.outputRequest(offset, follow)); err != nil {
		return nil, err
	}
	return s, nil
}

func (j Job) outputRequest(offset int64, follow bool) request {
	query := url.Values{"offset": {strconv.FormatInt(offset, 10)}, "follow": {strconv.FormatBool(follow)}}
	return request{method: http.MethodGet, path: j.route("/output"), query: query}
}

func (j Job) route(rest string) string { return j.box.route("/jobs/" + strconv.Itoa(j.id) + rest) }
