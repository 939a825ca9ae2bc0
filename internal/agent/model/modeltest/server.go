package modeltest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	_ "image/jpeg" // the formats that every vendor takes
	_ "image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fumehood/fumehood/api"
)

// Server is one vendor's API, until its test ends.
type Server struct {
	URL   string // the base URL
	env   []string
	asked atomic.Int64
}

// Env returns the variables that lead to the server, as NAME=VALUE.
func (s *Server) Env() []string { return append([]string(nil), s.env...) }

// Getenv returns one of them.
func (s *Server) Getenv(name string) string {
	for _, variable := range s.env {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// Asked returns how many requests have reached the handler.
func (s *Server) Asked() int { return int(s.asked.Load()) }

// dialect is a vendor's side of its API.
type dialect struct {
	base, route              string
	urlVariable, keyVariable string
	largestRequest           int
	read                     func(*inspection)
	write                    func(*Request, Reply) object
	writeError               func(Reply) object
}

type object = map[string]any

func start(t testing.TB, d dialect, handle Handler) *Server {
	s, routes := new(Server), http.NewServeMux()
	routes.HandleFunc("POST "+d.base+d.route, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		in := &inspection{Request: &Request{Context: r.Context(), Header: r.Header, Body: body, Model: r.PathValue("model")}}
		if in.requireOr(http.StatusRequestEntityTooLarge, len(body) <= d.largestRequest, "the request is too large") {
			d.read(in)
		}
		reply := in.rejection
		if reply.Status == 0 {
			s.asked.Add(1)
			reply = handle(in.Request)
		}
		d.send(w, in.Request, reply)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(func() {
		server.CloseClientConnections() // which frees a handler that waits for its client to leave
		server.Close()
	})
	s.URL = server.URL + d.base
	if s.env = []string{d.urlVariable + "=" + s.URL}; d.keyVariable != "" {
		s.env = append(s.env, d.keyVariable+"="+Key)
	}
	return s
}

func (d dialect) send(w http.ResponseWriter, request *Request, reply Reply) {
	w.Header().Set("Content-Type", "application/json")
	if reply.RetryAfter > 0 && d.keyVariable != geminiKey { // which has it in the body
		w.Header().Set("Retry-After", strconv.FormatFloat(reply.RetryAfter.Seconds(), 'f', -1, 64))
	}
	w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
	switch {
	case reply.Body != "":
		_, _ = io.WriteString(w, reply.Body)
	case reply.Status != 0:
		_, _ = w.Write(encode(d.writeError(reply)))
	default:
		_, _ = w.Write(encode(d.write(request, reply)))
	}
}

const geminiKey = "GEMINI_API_KEY"

// inspection is a request as it is read, and the first rule that it broke.
type inspection struct {
	*Request
	rejection Reply
}

func (in *inspection) require(holds bool, format string, args ...any) bool {
	return in.requireOr(http.StatusBadRequest, holds, format, args...)
}

func (in *inspection) requireOr(status int, holds bool, format string, args ...any) bool {
	if !holds && in.rejection.Status == 0 {
		in.rejection = Reply{Status: status, Text: fmt.Sprintf(format, args...)}
	}
	return holds
}

// decode refuses a field that into lacks.
func (in *inspection) decode(text []byte, into any) bool {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	return in.require(err == nil, "malformed request: %v", err)
}

var functionName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func (in *inspection) function(name string, schema object) {
	in.require(functionName.MatchString(name), "invalid function name %q", name)
	in.require(schema["type"] == "object", "the parameters of %s must be the schema of an object", name)
	for _, other := range in.Tools {
		in.require(other != name, "tool names must be unique: %s", name)
	}
	in.Tools = append(in.Tools, name)
}

// picture takes Base64.
func (in *inspection) picture(mediaType, data string) api.Resolution {
	config, format, err := image.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(data)))
	in.require(err == nil && mediaType == "image/"+format, "the image is not a valid %s", mediaType)
	size := api.Resolution{Width: config.Width, Height: config.Height}
	in.Pictures = append(in.Pictures, size)
	return size
}

func (in *inspection) pictureURL(url string) api.Resolution {
	mediaType, data, _ := strings.Cut(strings.TrimPrefix(url, "data:"), ";base64,")
	return in.picture(mediaType, data)
}

// callID is the same each time that a history gets the same reply.
func callID(prefix string, request *Request, index int) string {
	return fmt.Sprintf("%s_%s_%d", prefix, sign(request.Body)[:12], index)
}

// sign stands for a vendor's signature. It is valid Base64.
func sign(values ...any) string {
	sum := sha256.New()
	for _, value := range values {
		data, is := value.([]byte)
		if !is {
			data = encode(value)
		}
		sum.Write(data)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // a test's own arguments
	}
	return text
}

func (c Call) args() Args {
	args := Args{}
	for name, value := range c.Args {
		args[name] = value
	}
	return args
}
