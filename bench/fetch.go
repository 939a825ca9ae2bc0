package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

// fetchMode, as its first argument, makes this program the client that is timed.
// So the same client runs in a sandbox, behind slirp4netns and on the host.
const fetchMode = "fetch"

// fetch asks the mock for Size bytes, Count times on one connection.
type fetch struct {
	Scheme, Host string
	Size, Count  int
	Via          string // the address to dial, where the name cannot be looked up
}

func (f fetch) argv(program string) []string {
	text, _ := json.Marshal(f) // it has only strings and numbers
	return []string{program, fetchMode, string(text)}
}

// runFetch prints the median time of a request, in nanoseconds.
func runFetch(argument string) error {
	var f fetch
	if err := json.Unmarshal([]byte(argument), &f); err != nil {
		return err
	}
	client := &http.Client{Transport: &http.Transport{
		DisableCompression: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if _, port, _ := net.SplitHostPort(address); f.Via != "" {
				address = net.JoinHostPort(f.Via, port)
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
	url, buffer := fmt.Sprintf("%s://%s/%d", f.Scheme, f.Host, f.Size), make([]byte, 256<<10)
	var times samples
	for range f.Count {
		err := times.time(func() error {
			reply, err := client.Get(url)
			if err != nil {
				return err
			}
			size, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, reply.Body, buffer)
			if reply.StatusCode != http.StatusOK || size != int64(f.Size) {
				err = errors.Join(err, fmt.Errorf("%s gave %s and %d bytes", url, reply.Status, size))
			}
			return errors.Join(err, reply.Body.Close())
		})
		if err != nil {
			return err
		}
	}
	return json.NewEncoder(os.Stdout).Encode(times.median())
}

// place is somewhere that a fetch can run.
type place func(fetch) (output []byte, err error)

func (p place) time(f fetch) (took time.Duration, err error) {
	output, err := p(f)
	if err != nil {
		return 0, err
	}
	err = json.Unmarshal(output, &took)
	return took, err
}
