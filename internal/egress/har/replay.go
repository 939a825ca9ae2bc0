package har

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
)

// Replay answers one sandbox's requests from a recording.
type Replay struct {
	path     string
	index    index
	byTarget map[string][]*entry

	mu    sync.Mutex
	given map[*entry]bool
}

// OpenReplay reads the index of what [Shelf.Lend] put at path.
func OpenReplay(path string) (*Replay, error) {
	all, err := readIndex(path)
	if err != nil {
		return nil, fmt.Errorf("open the recording to replay: %w", err)
	}
	r := &Replay{path: path, index: all, byTarget: map[string][]*entry{}, given: map[*entry]bool{}}
	for i := range all.Entries {
		e := &all.Entries[i]
		r.byTarget[e.Target] = append(r.byTarget[e.Target], e)
	}
	return r, nil
}

// Answer reads a request's body and returns the recorded reply, or a [*Miss].
// Requests that are alike get their replies in order, and then the last again.
func (r *Replay) Answer(request *http.Request, address string) (reply *http.Response, err error) {
	var body io.Reader = http.NoBody
	if request.Body != nil {
		body = request.Body
	}
	sent, err := fingerprintOf(body, request.Header)
	if err != nil {
		return nil, fmt.Errorf("read the request's body: %w", err)
	}
	file, err := os.Open(r.path)
	if err != nil {
		return nil, fmt.Errorf("open the recording: %w", err)
	}
	defer func() {
		if reply == nil {
			file.Close()
		}
	}()

	target := targetOf(request.Method, address, request.Header)
	candidates := r.byTarget[hashOf(target)]
	e, again := r.choose(candidates, sent.sum)
	switch {
	case len(candidates) == 0:
		return nil, r.otherTarget(label(target))
	case e == nil:
		return nil, r.otherBody(file, candidates, sent)
	case again && r.index.Full:
		return nil, r.miss(e, "its reply was given already")
	}
	d, err := e.read(file)
	switch {
	case err != nil:
		return nil, err
	case d.Status == http.StatusSwitchingProtocols:
		return nil, r.miss(e, "it switched protocols, and what follows that is not recorded")
	case d.Gap.lost():
		return nil, r.miss(e, "its reply "+d.Gap.reason())
	}
	return d.reply(request, file), nil
}

// choose takes the next entry for a body. One whose server answered before it
// had read the whole request suits any body; but it is not given again if
// another entry shows that the body matters.
func (r *Replay) choose(candidates []*entry, sum string) (chosen *entry, again bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range candidates {
		if (e.Body == sum || e.RequestGap == cut) && !r.given[e] {
			r.given[e] = true
			return e, false
		}
		if e.Body == sum {
			chosen = e
		}
	}
	if len(candidates) > 0 && !slices.ContainsFunc(candidates, func(e *entry) bool { return e.RequestGap != cut }) {
		chosen = candidates[len(candidates)-1]
	}
	return chosen, true
}

func (e *entry) read(file io.ReaderAt) (d details, err error) {
	if err := json.NewDecoder(e.Details.in(file)).Decode(&d); err != nil {
		return d, fmt.Errorf("read entry %d of the recording: %w", e.Number, err)
	}
	return d, nil
}

// reply's body closes file.
func (d details) reply(request *http.Request, file *os.File) *http.Response {
	reply := &http.Response{
		Status: fmt.Sprint(d.Status, " ", http.StatusText(d.Status)), StatusCode: d.Status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: headerOf(d.Headers), ContentLength: -1, Request: request,
	}
	if len(d.Trailers) > 0 {
		reply.Trailer = headerOf(d.Trailers)
	}
	var body io.Reader = d.Body.in(file)
	if d.Gap == cut { // the client must not take it for whole; with no length, each piece is flushed
		body = io.MultiReader(body, &errorKeeper{err: io.ErrUnexpectedEOF})
	} else if length, err := strconv.ParseInt(reply.Header.Get("Content-Length"), 10, 64); err == nil {
		reply.ContentLength = length
	}
	reply.Body = struct {
		io.Reader
		io.Closer
	}{body, file}
	return reply
}
