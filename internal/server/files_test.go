package server

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

// standIn adds file routes for the sandbox "broken", which need no guest: a
// download fails halfway, and an upload at once, while its body is being read.
func standIn(s *Server) {
	const files = "/v1/sandboxes/broken/files"
	type input struct {
		Download
		Upload
		Path string `query:"path"`
	}
	refusal := api.Errorf(api.Forbidden, "cannot copy %q", "日本")
	produce(s, operation("GET "+files, "breakDownload", ""), octetStream, binarySchema(), func(ctx context.Context, in *input, w *replyWriter) error {
		return s.download(ctx, in.Download, w, func(to io.Writer) error {
			_, _ = to.Write(make([]byte, 100_000))
			return refusal
		})
	})
	perform(s, uploading(operation("PUT "+files, "refuseUpload", ""), octetStream), func(ctx context.Context, in *input) error {
		go io.CopyN(io.Discard, in.body, 100_000) //nolint:errcheck // it ends with the request
		return abandonUpload(ctx, refusal)
	})
}

func TestBrokenDownloadNeverLooksWhole(t *testing.T) {
	f := start(t, Config{}, standIn)
	if _, err := f.operator().Box("broken").Files().Read(t.Context(), "f"); !errors.Is(err, api.Forbidden) || !strings.Contains(err.Error(), "日本") {
		t.Errorf("the client got %v", err)
	}
	_, body := f.send("GET /v1/sandboxes/broken/files?path=f", "", "TE: trailers")
	if _, err := io.ReadAll(body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a browser got %v", err)
	}
}

func TestRefusedUploadIsAnsweredAtOnce(t *testing.T) {
	f := start(t, Config{}, standIn)
	stalled, writer := io.Pipe()
	defer writer.Close()
	for _, body := range append(slices.Repeat([]io.Reader{rand.Reader}, 20), stalled) {
		if _, err := f.operator().Box("broken").Files().Write(t.Context(), "f", body); !errors.Is(err, api.Forbidden) {
			t.Errorf("error %v", err)
		}
	}
}

func TestFileRoutesCheckTheirInput(t *testing.T) {
	f := start(t, Config{}, nil)
	for _, route := range []string{
		"GET /v1/sandboxes/dev/files",
		"PUT /v1/sandboxes/dev/files?path=f&mode=999",
		"POST /v1/sandboxes/dev/files/mkdir?path=f&mode=17777",
		"DELETE /v1/sandboxes/dev/files?path=f&recursive=perhaps",
	} {
		if status, _ := f.send(route, ""); status != http.StatusBadRequest {
			t.Errorf("%s: status %d", route, status)
		}
	}
}
