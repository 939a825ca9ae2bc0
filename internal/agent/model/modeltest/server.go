package modeltest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// Server is one vendor's API, until its test ends.
type Server struct {
	URL   string // the base URL
	env   []string
	asked atomic.Int64
}

// Env returns the variables that lead to the server, as NAME=VALUE.
func (s *Server) Env() []string { return slices.Clone(s.env) }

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
	delayInBody              bool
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
	if reply.RetryAfter > 0 && !d.delayInBody {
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

// args returns a copy, which is never nil.
func (c Call) args() Args {
	args := Args{}
	maps.Copy(args, c.Args)
	return args
}

func (r Reply) message() string { return cmp.Or(r.Text, http.StatusText(r.Status)) }

// stop returns the vendor's word for an unusual end, if the reply has one.
func (r Reply) stop(refused, cutShort string) string {
	switch {
	case r.Refused:
		return refused
	case r.CutShort:
		return cutShort
	}
	return ""
}
