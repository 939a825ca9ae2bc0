package translate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/fumehood/fumehood/internal/agent/model"
)

const largestReply = 8 << 20

// Judge amends a fault by what only one vendor says in an error's body.
type Judge func(fault *model.Fault, body []byte)

// Client returns the HTTP client for an SDK. Through it all but a success is a
// fault, read in one way for every vendor: the SDKs drop headers, or the status
// of an error that a gateway wrote. So no redirect can take the key elsewhere, either.
func Client(key string, judge Judge) *http.Client {
	return &http.Client{Transport: transport{key, judge}}
}

// Fault returns the one behind an SDK's error.
func Fault(err error) *model.Fault {
	if fault, is := errors.AsType[*model.Fault](err); is {
		return fault
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return &model.Fault{Message: "the request was given up: " + err.Error(), Passing: true}
	}
	return &model.Fault{Message: "the server's answer is not of this API: " + oneLine(err.Error())}
}

type transport struct {
	key   string
	judge Judge
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return nil, &model.Fault{Message: fmt.Sprintf("cannot reach %s: %v", request.URL.Host, err), Passing: !untrusted}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, largestReply+1))
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, t.refusal(response, body)
	case err != nil:
		return nil, &model.Fault{Message: "the answer broke off: " + err.Error(), Passing: true}
	case len(body) > largestReply:
		return nil, &model.Fault{Message: fmt.Sprintf("the answer is larger than %d MiB", largestReply>>20)}
	case !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")):
		return nil, &model.Fault{Message: "the answer is no JSON object, so the base URL may be wrong: " + t.explain(body)}
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func (t transport) refusal(response *http.Response, body []byte) *model.Fault {
	status := response.StatusCode
	fault := &model.Fault{
		Status:  status,
		Message: strings.TrimSuffix(fmt.Sprintf("the server answered %d: %s", status, t.explain(body)), ": "),
		Passing: status == http.StatusRequestTimeout || status == http.StatusConflict || status == http.StatusTooManyRequests ||
			(status >= http.StatusInternalServerError && status != http.StatusNotImplemented),
		After: delay(response.Header),
	}
	if should, err := strconv.ParseBool(response.Header.Get("X-Should-Retry")); err == nil {
		fault.Passing = should
	}
	if t.judge != nil {
		t.judge(fault, body)
	}
	return fault
}

// explain finds the message in an error's body, which may quote the key.
func (t transport) explain(body []byte) string {
	var nested struct{ Error struct{ Message string } }
	var flat struct{ Error, Message string }
	_, _ = json.Unmarshal(body, &nested), json.Unmarshal(body, &flat) // at most one fits
	message := cmp.Or(nested.Error.Message, flat.Message, flat.Error, string(body))
	if len(t.key) >= 8 { // a shorter one stands in for none, and could be any word
		message = strings.ReplaceAll(message, t.key, "[key]")
	}
	return oneLine(message)
}

func oneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	return fmt.Sprintf("%.500s", strings.Join(words, " "))
}

// delay returns how long a server asks to be left alone.
func delay(header http.Header) time.Duration {
	after := header.Get("Retry-After")
	for _, text := range []string{header.Get("Retry-After-Ms") + "ms", after + "s"} {
		if duration, err := time.ParseDuration(text); err == nil {
			return max(0, duration)
		}
	}
	if date, err := http.ParseTime(after); err == nil {
		return max(0, time.Until(date))
	}
	return 0
}
