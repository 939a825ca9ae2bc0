package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/fumehood/fumehood/api"
)

// Files is a handle on a sandbox's files. A relative path starts at the
// sandbox's working directory.
type Files struct {
	box      Box
	user     string
	confined bool
}

// Files acts on the sandbox's files as its default user.
func (b Box) Files() Files { return Files{box: b} }

// As returns a handle that acts as another user: NAME, UID, NAME:GROUP or UID:GID.
func (f Files) As(user string) Files {
	f.user = user
	return f
}

// Confined returns a handle that refuses a path outside the working directory,
// and one that a link leads out of it.
func (f Files) Confined() Files {
	f.confined = true
	return f
}

// Open streams a file. Reading ends in [io.EOF] only if all of it arrived.
func (f Files) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	return f.box.client.download(ctx, f.request(http.MethodGet, "", path))
}

// Read returns a file's content.
func (f Files) Read(ctx context.Context, path string) ([]byte, error) {
	file, err := f.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// Write replaces a file once all of content has arrived, and makes its folder
// if need be. A file that exists keeps its mode.
func (f Files) Write(ctx context.Context, path string, content io.Reader) (api.FileInfo, error) {
	r := f.request(http.MethodPut, "", path)
	r.raw = content
	return fetch[api.FileInfo](ctx, f.box.client, r)
}

// WriteMode is Write that also sets the mode, such as 0o755.
func (f Files) WriteMode(ctx context.Context, path string, content io.Reader, mode uint32) (api.FileInfo, error) {
	r := f.request(http.MethodPut, "", path).withMode(mode)
	r.raw = content
	return fetch[api.FileInfo](ctx, f.box.client, r)
}

// Stat describes a path, without following a link at its end.
func (f Files) Stat(ctx context.Context, path string) (api.FileInfo, error) {
	return fetch[api.FileInfo](ctx, f.box.client, f.request(http.MethodGet, "/stat", path))
}

// List returns the entries of a folder, sorted by name.
func (f Files) List(ctx context.Context, path string) ([]api.FileInfo, error) {
	return fetch[[]api.FileInfo](ctx, f.box.client, f.request(http.MethodGet, "/list", path))
}

// Mkdir makes a folder and its parents. One that exists is left as it is.
func (f Files) Mkdir(ctx context.Context, path string) (api.FileInfo, error) {
	return fetch[api.FileInfo](ctx, f.box.client, f.request(http.MethodPost, "/mkdir", path))
}

// MkdirMode is Mkdir that gives the new folder a mode, such as 0o700.
func (f Files) MkdirMode(ctx context.Context, path string, mode uint32) (api.FileInfo, error) {
	return fetch[api.FileInfo](ctx, f.box.client, f.request(http.MethodPost, "/mkdir", path).withMode(mode))
}

// Move gives a file or a folder a new path, replacing a file that is there.
func (f Files) Move(ctx context.Context, from, to string) error {
	return f.box.client.do(ctx, request{method: http.MethodPost, path: f.box.route("/files/move"), json: api.Move{From: from, To: to, User: f.user, Confined: f.confined}})
}

// Remove removes a file, a link or an empty folder.
func (f Files) Remove(ctx context.Context, path string) error {
	return f.box.client.do(ctx, f.request(http.MethodDelete, "", path))
}

// RemoveAll removes a path and all that is beneath it.
func (f Files) RemoveAll(ctx context.Context, path string) error {
	return f.box.client.do(ctx, f.request(http.MethodDelete, "", path).with("recursive", true))
}

// Watch yields the changes to a file or in a folder, the first of which is
// [api.WatchReady]. It ends with an error, or when the watched folder is gone.
func (f Files) Watch(ctx context.Context, path string, recursive bool) iter.Seq2[api.FileEvent, error] {
	return func(yield func(api.FileEvent, error) bool) {
		lines, err := f.box.client.openLines(ctx, f.request(http.MethodGet, "/watch", path).with("recursive", recursive))
		if err != nil {
			yield(api.FileEvent{}, err)
			return
		}
		defer lines.close()
		for {
			var event api.FileEvent
			err := lines.next(ctx, &event)
			if event.Error != nil {
				err = event.Error
			}
			if errors.Is(err, io.EOF) || !yield(event, err) || err != nil {
				return
			}
		}
	}
}

func (f Files) request(method, route, path string) request {
	query := url.Values{"path": {path}}
	if f.user != "" {
		query.Set("user", f.user)
	}
	return request{method: method, path: f.box.route("/files" + route), query: query}.with("confined", f.confined)
}

func (r request) withMode(mode uint32) request {
	r.query.Set("mode", strconv.FormatUint(uint64(mode), 8))
	return r
}

func (r request) with(option string, on bool) request {
	if on {
		r.query.Set(option, "true")
	}
	return r
}

// download is open for a reply of raw bytes, which may fail after it has begun.
func (c *Client) download(ctx context.Context, r request) (io.ReadCloser, error) {
	req, err := c.prepare(ctx, r)
	if err != nil {
		return nil, err
	}
	req.Header.Set("TE", "trailers")
	req.Header.Set(api.FailureTrailer, "accept")
	reply, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	if reply.StatusCode != http.StatusOK {
		defer reply.Body.Close()
		return nil, c.refusal(reply)
	}
	return &download{ctx: ctx, client: c, reply: reply}, nil
}

type download struct {
	ctx    context.Context
	client *Client
	reply  *http.Response
}

func (d *download) Read(buffer []byte) (int, error) {
	n, err := d.reply.Body.Read(buffer)
	if err == nil {
		return n, nil
	}
	if !errors.Is(err, io.EOF) {
		return n, d.client.explain(d.ctx, err)
	}
	trailer := d.reply.Trailer.Get(api.FailureTrailer)
	if trailer == "" {
		return n, io.EOF
	}
	failure := new(api.Error)
	if err := json.Unmarshal([]byte(trailer), failure); err != nil {
		return n, d.client.garbled(err)
	}
	return n, failure
}

func (d *download) Close() error { return d.reply.Body.Close() }
