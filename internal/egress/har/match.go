package har

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/fumehood/fumehood/internal/coding"
)

const (
	maxLabel     = 512
	maxCanonical = 4 << 20 // longer JSON is compared by its bytes
)

// targetOf spells what a request asks for, alike for requests that ask for the
// same. The range counts, or else parallel parts of a download would be mixed up.
func targetOf(method, address string, header http.Header) string {
	address, _, _ = strings.Cut(escapeHighBytes(address), "#")
	address, query, _ := strings.Cut(address, "?")
	scheme, rest, _ := strings.Cut(address, "://")
	host, path, _ := strings.Cut(rest, "/")
	scheme, host = strings.ToLower(scheme), strings.ToLower(host[strings.LastIndexByte(host, '@')+1:])
	usualPort := ":80"
	if scheme == "https" {
		usualPort = ":443"
	}
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i] = respell(segment, url.PathUnescape, url.PathEscape)
	}
	target := method + " " + scheme + "://" + strings.TrimSuffix(host, usualPort) + "/" + strings.Join(segments, "/")

	if query != "" {
		parameters := strings.Split(query, "&")
		for i, parameter := range parameters {
			name, value, _ := strings.Cut(parameter, "=")
			parameters[i] = respell(name, url.QueryUnescape, url.QueryEscape) + "=" + respell(value, url.QueryUnescape, url.QueryEscape)
		}
		slices.Sort(parameters)
		target += "?" + strings.Join(parameters, "&")
	}
	if part := header.Get("Range"); part != "" {
		target += " (" + escapeHighBytes(part) + ")"
	}
	return target
}

func respell(text string, unescape func(string) (string, error), escape func(string) string) string {
	plain, err := unescape(text)
	if err != nil {
		return text
	}
	return escape(plain)
}

func label(target string) string {
	if len(target) > maxLabel {
		return target[:maxLabel] + "..."
	}
	return target
}

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// fingerprint is alike for bodies that mean the same.
type fingerprint struct {
	sum   string
	start []byte // of what was summed, to show how two differ
}

// fingerprintOf reads a body to its end. One that is not what its headers say
// is taken as plain bytes.
func fingerprintOf(body io.Reader, header http.Header) (fingerprint, error) {
	raw, meant, start := sha256.New(), sha256.New(), &prefix{}
	source := &errorKeeper{Reader: io.TeeReader(body, raw)}
	malformed := writeMeaning(io.MultiWriter(meant, start), source, header)
	if _, err := io.Copy(io.Discard, source); err != nil {
		return fingerprint{}, err
	}
	if malformed != nil {
		meant = raw
	} else if text, ok := canonicalJSON(start); ok {
		return fingerprint{hashOf(string(text)), text}, nil
	}
	return fingerprint{hex.EncodeToString(meant.Sum(nil)), start.data}, nil
}

// writeMeaning writes a body without its encoding, and without a multipart one's boundary.
func writeMeaning(w io.Writer, body io.Reader, header http.Header) error {
	content, err := coding.Decode(body, coding.Of(header))
	if err != nil {
		return err
	}
	content = http.MaxBytesReader(nil, io.NopCloser(content), maxBody)
	kind, parameters, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if !strings.HasPrefix(kind, "multipart/") {
		_, err := io.Copy(w, content)
		return err
	}
	buffer := make([]byte, 32<<10)
	for parts := multipart.NewReader(content, parameters["boundary"]); ; {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // one that is wrapped means that the body was cut short
			return nil
		}
		if err != nil {
			return err
		}
		fmt.Fprintln(w, part.Header) // sorted
		size, err := io.CopyBuffer(w, part, buffer)
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "\n(%d bytes)\n", size)
	}
}

// errorKeeper fails again after it has failed once, so that a failure to read
// can be told from a failure to understand.
type errorKeeper struct {
	io.Reader
	err error
}

func (k *errorKeeper) Read(p []byte) (n int, _ error) {
	if k.err == nil {
		n, k.err = k.Reader.Read(p)
	}
	return n, k.err
}

// prefix keeps the start of what is written to it.
type prefix struct {
	data []byte
	more bool
}

func (p *prefix) Write(data []byte) (int, error) {
	room := maxCanonical - len(p.data)
	p.data, p.more = append(p.data, data[:min(room, len(data))]...), p.more || len(data) > room
	return len(data), nil
}

// decoding bounds the memory of decoded JSON, which is many times its text's.
var decoding = make(chan struct{}, 2)

// canonicalJSON spells JSON with sorted keys, no spaces, and one form of each string and number.
func canonicalJSON(body *prefix) ([]byte, bool) {
	if body.more || !json.Valid(body.data) {
		return nil, false
	}
	decoding <- struct{}{}
	defer func() { <-decoding }()
	decoder := json.NewDecoder(bytes.NewReader(body.data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, false
	}
	text, err := json.Marshal(respellNumbers(value))
	return text, err == nil
}

// respellNumbers leaves whole numbers alone, as an id may have more digits than a float holds.
func respellNumbers(value any) any {
	switch value := value.(type) {
	case json.Number:
		if f, err := strconv.ParseFloat(string(value), 64); err == nil && math.Abs(f) < 1<<53 {
			return f
		}
	case []any:
		for i, item := range value {
			value[i] = respellNumbers(item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = respellNumbers(item)
		}
	}
	return value
}
