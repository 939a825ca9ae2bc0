package client_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func TestALocalCallIsSentAgainOnlyIfNoDaemonGotIt(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	var calls, connections atomic.Int32
	hanging := make(chan struct{})
	serve := func() *http.Server {
		listener, err := net.Listen("unix", socket)
		if err != nil {
			t.Fatal(err)
		}
		server := &http.Server{
			ConnContext: func(ctx context.Context, _ net.Conn) context.Context { connections.Add(1); return ctx },
			Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				calls.Add(1)
				switch body, _ := io.ReadAll(r.Body); string(body) {
				case `{"name":"fine"}`:
					_, _ = io.WriteString(w, `{"id": "1"}`)
				case `{"name":"hang"}`:
					close(hanging)
					<-r.Context().Done()
				default:
					panic(http.ErrAbortHandler)
				}
			}),
		}
		go server.Serve(listener) //nolint:errcheck // it ends when it is closed
		t.Cleanup(func() { server.Close() })
		return server
	}
	c, err := client.New(client.Config{Socket: socket})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	create := func(ctx context.Context, name string, want error, wantCalls, wantConnections int32) {
		t.Helper()
		if _, err := c.Create(ctx, api.Spec{Name: name}); !errors.Is(err, want) || calls.Load() != wantCalls || connections.Load() != wantConnections {
			t.Fatalf("%s: %v, after %d calls on %d connections", name, err, calls.Load(), connections.Load())
		}
	}

	first := serve()
	create(t.Context(), "fine", nil, 1, 1)
	create(t.Context(), "fine", nil, 2, 1)
	first.Close()
	serve()
	create(t.Context(), "fine", nil, 3, 2)
	create(t.Context(), "crash", api.Unavailable, 4, 2)

	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-hanging; cancel() }()
	create(ctx, "hang", context.Canceled, 5, 3)
}
