// Package client talks to a Fumehood daemon.
//
// A [Client] makes and lists sandboxes, a [Box] acts on one of them, and a
// [Job] on one of its commands. A command that fails is no error: its exit code
// and its denials are in the result. Errors are of type [*api.Error], and
// errors.Is(err, api.NotFound) tells their kinds apart.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/home"
	"github.com/fumehood/fumehood/internal/sockpath"
)

const (
	defaultPatience = 15 * time.Second
	connectTimeout  = 10 * time.Second
	idleTimeout     = time.Minute // less than the daemon's, which would race with a request
	maxIdle         = 64
)

// Config says how to reach a daemon. It needs URL or Socket.
type Config struct {
	Socket string // path of a local daemon's socket; unused when URL is set
	URL    string // of a daemon's TCP listener, such as "https://host:7070"
	Token  string // opens that listener
	CAFile string // PEM certificates to trust for it, instead of the system's

	// StartDaemon, if set, is called when nobody listens on Socket. Once it
	// returns nil, the client dials again.
	StartDaemon func(context.Context) error

	// Patience is how long a broken stream waits for the daemon to come back.
	// The default is 15 seconds.
	Patience time.Duration
}

// ConfigFromEnv reads FUMEHOOD_URL, FUMEHOOD_TOKEN and FUMEHOOD_CA_FILE. Without
// a URL it names the socket in FUMEHOOD_HOME, or in that variable's default.
func ConfigFromEnv() (Config, error) {
	if remote := os.Getenv("FUMEHOOD_URL"); remote != "" {
		return Config{URL: remote, Token: os.Getenv("FUMEHOOD_TOKEN"), CAFile: os.Getenv("FUMEHOOD_CA_FILE")}, nil
	}
	dir, err := home.Find()
	if err != nil {
		return Config{}, err
	}
	return Config{Socket: dir.Socket()}, nil
}

// Client is a connection pool to one daemon. It is safe for concurrent use.
type Client struct {
	transport *http.Transport
	direct    directTransport // has a dial only for a local daemon
	base      string          // the URL that routes are appended to
	address   string          // what errors call the daemon's place
	token     string
	patience  time.Duration
}

// FromEnv returns a client of the daemon that [ConfigFromEnv] names.
func FromEnv() (*Client, error) {
	config, err := ConfigFromEnv()
	if err != nil {
		return nil, err
	}
	return New(config)
}

// New returns a client. It connects only when there is something to ask.
func New(config Config) (*Client, error) {
	c := &Client{
		transport: &http.Transport{
			DisableCompression:  true,
			MaxIdleConnsPerHost: maxIdle,
			IdleConnTimeout:     idleTimeout,
			TLSHandshakeTimeout: connectTimeout,
		},
		patience: cmp.Or(config.Patience, defaultPatience),
	}
	switch {
	case config.URL != "":
		if err := c.useTCP(config); err != nil {
			return nil, err
		}
	case config.Socket != "":
		c.useSocket(config)
	default:
		return nil, api.Errorf(api.Invalid, "the configuration names neither a URL nor a socket")
	}
	return c, nil
}

// Close drops the connections that are not in use.
func (c *Client) Close() {
	c.transport.CloseIdleConnections()
	c.direct.closeIdle()
}

func (c *Client) useTCP(config Config) error {
	remote, err := url.Parse(config.URL)
	if err != nil || (remote.Scheme != "http" && remote.Scheme != "https") || remote.Host == "" {
		return api.Errorf(api.Invalid, "%q is not the URL of a daemon", config.URL).
			WithHint("write it as https://HOST:PORT, or http://127.0.0.1:PORT")
	}
	c.base = remote.Scheme + "://" + remote.Host + strings.TrimRight(remote.EscapedPath(), "/")
	c.address, c.token = c.base, strings.TrimSpace(config.Token)
	if strings.ContainsFunc(c.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return api.Errorf(api.Invalid, "the token holds a space or a character that no token has")
	}
	c.transport.Proxy = http.ProxyFromEnvironment
	c.transport.DialContext = (&net.Dialer{Timeout: connectTimeout}).DialContext
	if config.CAFile == "" {
		return nil
	}
	pem, err := os.ReadFile(config.CAFile)
	if err != nil {
		return api.Errorf(api.Invalid, "read the certificates to trust: %v", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return api.Errorf(api.Invalid, "%s holds no PEM certificate", config.CAFile)
	}
	c.transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return nil
}

func (c *Client) useSocket(config Config) {
	c.base, c.address = "http://localhost", config.Socket
	c.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := dialSocket(ctx, config.Socket)
		vacant := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
		if !vacant || config.StartDaemon == nil {
			return conn, err
		}
		if err := config.StartDaemon(ctx); err != nil {
			return nil, api.AsError(err)
		}
		return dialSocket(ctx, config.Socket)
	}
	c.direct.dial = c.transport.DialContext
}

func dialSocket(ctx context.Context, path string) (net.Conn, error) {
	name, release, err := sockpath.Shorten(path)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "unix", Err: err}
	}
	defer release()
	return new(net.Dialer).DialContext(ctx, "unix", name)
}
