package secret

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/coding"
	"github.com/fumehood/fumehood/internal/policy"
)

const maxBody = 1 * api.MiB

// fields says which secrets may go in the field of each name.
type fields map[string]Set

// body swaps placeholders in the fields that secrets name on the request's
// path. The rest of the body stays byte for byte.
func (s *swap) body(r *http.Request, secrets Set) {
	named := fields{}
	for _, secret := range secrets {
		for _, field := range secret.about.Fields {
			if policy.PathIs(field.Path, r.URL.EscapedPath()) {
				named[field.Name] = append(named[field.Name], secret)
			}
		}
	}
	if len(named) == 0 || r.Body == nil || r.Body == http.NoBody || len(coding.Of(r.Header)) > 0 {
		return
	}
	edit := s.editor(r.Header.Get("Content-Type"), named)
	if edit == nil {
		return
	}
	content, err := io.ReadAll(io.LimitReader(r.Body, int64(maxBody)+1))
	if err != nil {
		s.fail(fmt.Errorf("read the request's body: %w", err))
		return
	}
	if len(content) > int(maxBody) {
		s.fail(api.Errorf(api.TooLarge, "a secret names a field on this path, so the request's body is at most %s", maxBody).
			WithHint("set the secret again, with a path that only the login has"))
		return
	}
	edited := edit(string(content))
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(edited)), nil }
	r.Body, _ = r.GetBody()
	if edited == "" {
		r.Body = http.NoBody // or else its length would count as unknown
	}
	r.ContentLength, r.TransferEncoding = int64(len(edited)), nil
	r.Header.Del("Content-Length") // the transport writes it
}

// editor returns nil for a type that has no fields.
func (s *swap) editor(contentType string, named fields) func(body string) string {
	kind, parameters, _ := mime.ParseMediaType(contentType)
	switch {
	case kind == "application/x-www-form-urlencoded":
		return func(body string) string { return s.form(body, named) }
	case kind == "multipart/form-data" && parameters["boundary"] != "":
		return func(body string) string { return s.multipart(body, parameters["boundary"], named) }
	case kind == "application/json" || strings.HasSuffix(kind, "+json"):
		return func(body string) string {
			if !json.Valid([]byte(body)) {
				return body
			}
			return s.jsonObject(body, "", named)
		}
	}
	return nil
}

func (s *swap) form(body string, named fields) string {
	pairs := strings.Split(body, "&")
	for i, pair := range pairs {
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, _ := url.QueryUnescape(rawName) // either is empty if it is malformed, and so is left alone
		value, _ := url.QueryUnescape(rawValue)
		if swapped := s.text(value, named[name], nil); swapped != value {
			pairs[i] = rawName + "=" + url.QueryEscape(swapped)
		}
	}
	return strings.Join(pairs, "&")
}

func (s *swap) multipart(body, boundary string, named fields) string {
	delimiter := "\r\n--" + boundary
	staysInPart := func(secret *Secret) error {
		if strings.Contains("\n"+secret.value(), delimiter[1:]) {
			return api.Errorf(api.Invalid, "secret %s cannot go in a form with this boundary", secret)
		}
		return nil
	}
	parts := strings.Split("\r\n"+body, delimiter)
	for i := 1; i < len(parts)-1; i++ { // the first and the last are outside the form
		head, value, _ := strings.Cut(parts[i], "\r\n\r\n")
		if swapped := s.text(value, named[partName(head)], staysInPart); swapped != value {
			parts[i] = head + "\r\n\r\n" + swapped
		}
	}
	return strings.Join(parts, delimiter)[len("\r\n"):]
}

// partName is the name of the field with this head, or "" for a file.
func partName(head string) string {
	lines, ok := strings.CutPrefix(head, "\r\n")
	if !ok {
		return ""
	}
	header, err := textproto.NewReader(bufio.NewReaderSize(strings.NewReader(lines+"\r\n\r\n"), 256)).ReadMIMEHeader()
	if err != nil || len(header["Content-Disposition"]) != 1 {
		return ""
	}
	_, parameters, _ := mime.ParseMediaType(header.Get("Content-Disposition"))
	if _, isFile := parameters["filename"]; isFile {
		return ""
	}
	return parameters["name"]
}

// jsonObject edits valid JSON, whose fields' names begin with prefix.
func (s *swap) jsonObject(text, prefix string, named fields) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return text
	}
	var out strings.Builder
	copied := 0
	for decoder.More() {
		var raw json.RawMessage
		key, err := decoder.Token()
		if err != nil || decoder.Decode(&raw) != nil {
			break
		}
		name, end := fmt.Sprint(prefix, key), int(decoder.InputOffset())
		var edited string
		switch {
		case raw[0] == '"' && named[name] != nil:
			edited = s.jsonString(raw, named[name])
		case raw[0] == '{' && named.within(name):
			edited = s.jsonObject(string(raw), name+".", named)
		default:
			continue
		}
		out.WriteString(text[copied : end-len(raw)])
		out.WriteString(edited)
		copied = end
	}
	return out.String() + text[copied:]
}

func (f fields) within(object string) bool {
	for name := range f {
		if strings.HasPrefix(name, object+".") {
			return true
		}
	}
	return false
}

func (s *swap) jsonString(raw []byte, secrets Set) string {
	var value string
	s.fail(json.Unmarshal(raw, &value))
	swapped := s.text(value, secrets, func(secret *Secret) error {
		if !utf8.ValidString(secret.value()) {
			return api.Errorf(api.Invalid, "secret %s cannot go in JSON: it is not UTF-8", secret)
		}
		return nil
	})
	if swapped == value {
		return string(raw)
	}
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	s.fail(encoder.Encode(swapped))
	return strings.TrimSuffix(quoted.String(), "\n")
}
