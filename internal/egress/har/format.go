// Package har records a sandbox's HTTP traffic as HAR 1.2, and answers requests
// from such a file. Bodies stay on disk throughout.
package har

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fumehood/fumehood/api"
)

// format is the version of our own fields in a HAR file, which begin with '_',
// and of a recorder's and a replay's files.
const format = 1

const (
	maxBody    = int64(256 * api.MiB)
	maxEntries = 100_000
)

// limits are fields so that tests can reach them with little data.
type limits struct {
	body, total int64
	entries     int
}

// extension is the log's "_fumehood".
type extension struct {
	Format int  `json:"format"`
	Full   bool `json:"full,omitempty"` // later requests were not recorded
}

// gap is a body's "_gap": why it is not all there.
type gap string

const (
	tooLarge gap = "too_large" // past a limit, so none of it is there
	notSaved gap = "not_saved" // the disk refused it, or a browser left it out
	cut      gap = "cut"       // one side stopped early; what had passed is there
)

func (g gap) lost() bool { return g != "" && g != cut }

// pair is a header, a trailer or a parameter.
type pair struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Bytes []byte `json:"_base64,omitempty"` // the value, if JSON cannot hold it
}

func pairsOf(header map[string][]string) []pair {
	pairs := []pair{}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			p := pair{Name: name, Value: value}
			if !utf8.ValidString(value) {
				p.Bytes = []byte(value)
			}
			pairs = append(pairs, p)
		}
	}
	return pairs
}

func headerOf(pairs []pair) http.Header {
	header := http.Header{}
	for _, p := range pairs {
		if p.Bytes != nil {
			p.Value = string(p.Bytes)
		}
		if strings.HasPrefix(p.Name, ":") { // Chrome lists HTTP/2's pseudo-headers
			continue
		}
		for value := range strings.SplitSeq(p.Value, "\n") { // Firefox joins repeated ones
			header.Add(p.Name, value)
		}
	}
	return header
}

func hasBody(method string, status int) bool {
	return method != http.MethodHead && status >= http.StatusOK && status != http.StatusNoContent && status != http.StatusNotModified
}
