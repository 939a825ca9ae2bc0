package wire_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/wire"
)

// guestRepeating answers every call with one message, until the caller leaves.
func guestRepeating(t *testing.T, message any) *wire.Client {
	return guestOfFiles(t, func(stream *wire.Stream, _ *wire.Request) error {
		for {
			if err := stream.Send(message); err != nil {
				return err
			}
		}
	})
}

func guestOfFiles(t *testing.T, handle wire.Handler) *wire.Client {
	t.Helper()
	client, err := wire.Connect(t.Context(), func(context.Context) (wire.Conn, error) {
		guest, daemon := net.Pipe()
		go wire.Serve(guest, handle)
		return daemon, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func TestListBoundsAHostileGuest(t *testing.T) {
	for _, c := range []struct {
		entry api.FileInfo
		path  string
		want  error
	}{
		{api.FileInfo{Name: "../up"}, "/", wire.ErrProtocol},
		{api.FileInfo{Name: "a", Target: strings.Repeat("x", 1<<20)}, "/", wire.ErrProtocol},
		{api.FileInfo{Name: "endless"}, strings.Repeat("/long", 100_000), api.TooLarge},
	} {
		_, err := guestRepeating(t, c.entry).List(t.Context(), wire.FileRequest{Path: c.path})
		if !errors.Is(err, c.want) {
			t.Errorf("%s: error %.200v", c.entry.Name, err)
		}
	}
}

func TestStatNamesThePathThatWasAsked(t *testing.T) {
	info, err := guestRepeating(t, api.FileInfo{Name: "x", Path: "/x"}).File(t.Context(), wire.FileRequest{Action: api.ActionStat, Path: "/a/b"})
	if err != nil || info.Name != "b" || info.Path != "/a/b" {
		t.Errorf("%+v, error %v", info, err)
	}
}

func TestWatchRefusesAnUnknownChange(t *testing.T) {
	err := guestRepeating(t, api.FileEvent{Change: "melted"}).Watch(t.Context(), wire.FileRequest{}, nil)
	if !errors.Is(err, wire.ErrProtocol) {
		t.Errorf("error %v", err)
	}
}

func TestCutDownloadIsAnError(t *testing.T) {
	client := guestOfFiles(t, func(stream *wire.Stream, _ *wire.Request) error {
		_, err := stream.BodyWriter().Write([]byte("half"))
		return err
	})
	if err := client.Download(t.Context(), wire.FileRequest{}, io.Discard); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("error %v", err)
	}
}
