package modeltest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	_ "image/jpeg" // the formats that every vendor takes
	_ "image/png"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
)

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
	in.require(!slices.Contains(in.Tools, name), "tool names must be unique: %s", name)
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

func (in *inspection) bearer() string {
	return strings.TrimPrefix(in.Header.Get("Authorization"), "Bearer ")
}

func (in *inspection) key(given string) {
	in.requireOr(http.StatusUnauthorized, given == Key, "the API key is not valid")
}

// calls are those of a history that have no result yet, by id.
type calls map[string]Call

func (in *inspection) called(open calls, id string, call Call) {
	_, taken := open[id]
	in.require(id != "" && !taken, "each tool call needs an id of its own")
	open[id] = call
}

func (in *inspection) answered(open calls, id string) Call {
	call, found := open[id]
	in.require(found, "the result %q has no tool call", id)
	delete(open, id)
	return call
}

func (in *inspection) allAnswered(open calls) {
	in.require(len(open) == 0, "a tool call has no result")
}

// patches returns how many squares of a side cover a picture.
func patches(size api.Resolution, side int) int {
	return ((size.Width + side - 1) / side) * ((size.Height + side - 1) / side)
}
