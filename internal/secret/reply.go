package secret

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/coding"
)

// Scrub takes every secret of the set, sent or not, out of the reply: its
// headers now, and its body and trailers as they are read. The body comes out
// with no encoding. After an error, nothing of the reply may be passed on.
func (s *Swapped) Scrub(reply *http.Response) error {
	if s.scrubber == nil {
		return nil
	}
	s.ScrubHeader(reply.Header)
	s.ScrubHeader(reply.Trailer)
	if reply.Status = s.ScrubText(reply.Status); reply.StatusCode == http.StatusSwitchingProtocols {
		return s.scrubWebSocket(reply)
	}

	codings := coding.Of(reply.Header)
	bodiless := s.method == http.MethodHead || reply.StatusCode == http.StatusNoContent || reply.StatusCode == http.StatusNotModified
	if len(codings) > 0 { // these describe bytes that the client never gets
		for _, name := range []string{"Content-Encoding", "Content-Length", "Content-Md5", "Content-Digest", "Repr-Digest", "Digest"} {
			reply.Header.Del(name)
		}
	}
	if bodiless {
		codings = nil
	} else if reply.ContentLength != 0 {
		reply.Header.Del("Content-Length")
		reply.ContentLength = -1
	}
	content, err := coding.Decode(reply.Body, codings)
	if err != nil {
		return api.Errorf(api.Unsupported, "the reply cannot be checked for secrets: %v", err)
	}
	reply.Body = &scrubbedBody{
		content:       s.scrubber.reader(content),
		source:        reply.Body,
		scrubTrailers: sync.OnceFunc(func() { s.ScrubHeader(reply.Trailer) }),
	}
	return nil
}

// ScrubHeader takes the secrets out of header's values, and drops a header that
// has one in its name.
func (s *Swapped) ScrubHeader(header http.Header) {
	if s.scrubber == nil {
		return
	}
	for name, values := range header {
		if s.inName(name) {
			delete(header, name)
		}
		for i, value := range values {
			values[i] = s.scrubber.text(value)
		}
	}
}

// inName ignores case, which a header's name does not keep.
func (s *Swapped) inName(name string) bool {
	return slices.ContainsFunc(s.set, func(secret *Secret) bool {
		value := secret.value()
		return secret.broken == nil && len(value) <= len(name) && strings.Contains(strings.ToLower(name), strings.ToLower(value))
	})
}

// ScrubText takes the secrets out of text, such as an error that quotes a server.
func (s *Swapped) ScrubText(text string) string {
	if s == nil || s.scrubber == nil {
		return text
	}
	return s.scrubber.text(text)
}

type scrubbedBody struct {
	content       io.Reader
	source        io.Closer
	scrubTrailers func()
}

func (b *scrubbedBody) Read(p []byte) (int, error) {
	n, err := b.content.Read(p)
	if err != nil {
		b.scrubTrailers()
	}
	return n, err
}

func (b *scrubbedBody) Close() error {
	defer b.scrubTrailers()
	return b.source.Close()
}
