package egress

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"regexp"
	"time"
	"unicode"
)

// protocol is what the first bytes of a connection show it to be.
type protocol string

const (
	plainTCP  protocol = "tcp"
	plainHTTP protocol = "http"
	sealedTLS protocol = "tls"
	openedTLS protocol = "https"
)

const (
	// linePatience is the wait for the rest of what may be a request line.
	linePatience  = 500 * time.Millisecond
	helloPatience = 10 * time.Second
	maxLine       = 16 << 10
	tlsHandshake  = 0x16 // the first byte of a TLS record of that type
)

var (
	requestLine = regexp.MustCompile(`^[A-Za-z-]+ [!-~\x80-\x{10ffff}]+ HTTP/\d\.\d\r?\n`)
	partOfLine  = regexp.MustCompile(`^[A-Za-z-]+( [^\s\x00]*( [HTP/\d.]*\r?)?)?$`)
)

// mayPassForHTTP holds for text that is no request line to us, and may be one to
// a lenient server.
func mayPassForHTTP(first []byte) bool {
	text := bytes.TrimSpace(first)
	return len(first) > 0 && (len(text) == 0 || unicode.IsLetter(rune(text[0]))) && !bytes.HasPrefix(first, []byte("SSH-"))
}

// opening is the start of a connection.
type opening struct {
	protocol   protocol
	serverName string // of TLS, if it gave one
	bytes      []byte // all that was read
	err        error  // why it could not be told, though it began as TLS
}

// firstBytes waits for the client to speak, to leave, or for a deadline.
func firstBytes(conn net.Conn) ([]byte, error) {
	data := make([]byte, 2048)
	n, err := conn.Read(data)
	return data[:n], err
}

// sniff reads as much after first as it takes to tell the protocol.
func sniff(conn net.Conn, first []byte) opening {
	defer conn.SetReadDeadline(time.Time{}) //nolint:errcheck // fails only once it is closed
	if len(first) > 0 && first[0] == tlsHandshake {
		_ = conn.SetReadDeadline(time.Now().Add(helloPatience))
		return readHello(conn, first)
	}
	_ = conn.SetReadDeadline(time.Now().Add(linePatience))
	for !bytes.ContainsRune(first, '\n') && len(first) < maxLine && partOfLine.Match(first) {
		more, err := firstBytes(conn)
		if first = append(first, more...); err != nil {
			break
		}
	}
	if requestLine.Match(first) || (len(first) >= maxLine && partOfLine.Match(first)) {
		return opening{protocol: plainHTTP, bytes: first}
	}
	return opening{protocol: plainTCP, bytes: first}
}

var errHelloRead = errors.New("the hello was read")

// readHello lets crypto/tls begin a handshake that goes nowhere.
func readHello(conn net.Conn, first []byte) opening {
	o := opening{protocol: sealedTLS}
	read := bytes.NewBuffer(bytes.Clone(first))
	listener := listenOnly{Conn: conn, reader: io.MultiReader(bytes.NewReader(first), io.TeeReader(conn, read))}
	err := tls.Server(listener, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		o.serverName = hello.ServerName
		return nil, errHelloRead
	}}).Handshake()
	if o.bytes = read.Bytes(); errors.Is(err, errHelloRead) {
		return o
	}
	const tlsMajorVersion = 3
	if len(o.bytes) > 1 && o.bytes[1] != tlsMajorVersion {
		o.protocol = plainTCP
	} else {
		o.err = err
	}
	return o
}

type listenOnly struct {
	net.Conn
	reader io.Reader
}

func (c listenOnly) Read(data []byte) (int, error)  { return c.reader.Read(data) }
func (c listenOnly) Write(data []byte) (int, error) { return len(data), nil }
