package har

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/coding"
)

// exporter writes a HAR file piece by piece, so that no body is in memory.
type exporter struct {
	out   *bufio.Writer // keeps its first error
	dir   string
	spare int64 // the room that is left for making bodies readable
	work  int64 // the bytes that may still be decoded, whether or not they turn out to fit
}

// WriteHAR writes the recording so far, in the order in which its requests
// began. A reply that is still arriving is there as far as it has come.
func (r *Recorder) WriteHAR(w io.Writer) error {
	r.mu.Lock()
	err := r.load()
	places, arriving := slices.Clone(r.places), map[int]*exchange{}
	for take := range r.replied {
		places = append(places, place{number: take.exchange.Number})
		arriving[take.exchange.Number] = take.soFar()
	}
	x := exporter{out: bufio.NewWriterSize(w, 64<<10), dir: r.dir, spare: r.limits.total - r.used, work: 2 * r.limits.total}
	ours := extension{Format: format, Full: r.full}
	r.mu.Unlock()

	var journal *os.File
	if err == nil && len(places) > len(arriving) {
		if journal, err = os.Open(r.journal()); err == nil {
			defer journal.Close()
		}
	}
	if err != nil {
		return fmt.Errorf("read the recording: %w", err)
	}
	slices.SortFunc(places, func(a, b place) int { return cmp.Compare(a.number, b.number) })
	x.put(`{"log":{"version":"1.2","creator":{"name":"Fumehood","version":%s},"_fumehood":%s,"entries":[`, api.Version, ours)
	separator := "\n"
	for _, place := range places {
		l := line{Exchange: arriving[place.number]}
		if l.Exchange == nil {
			err = json.NewDecoder(place.in(journal)).Decode(&l)
		}
		if err == nil {
			x.put(separator)
			err = x.entry(l.Exchange)
		}
		if err != nil {
			return fmt.Errorf("export request %d of the recording: %w", place.number, err)
		}
		separator = ",\n"
	}
	x.put("\n]}}\n")
	return x.out.Flush()
}

// put writes each value as JSON, in place of a %s.
func (x *exporter) put(layout string, values ...any) {
	texts := make([]any, len(values))
	for i, value := range values {
		texts[i], _ = json.Marshal(value) // plain data
	}
	fmt.Fprintf(x.out, layout, texts...)
}

func (x *exporter) entry(e *exchange) error {
	wait, receive := milliseconds(e.Wait), milliseconds(e.Receive)
	x.put(`{"startedDateTime":%s,"time":%s,"cache":{},"timings":{"send":0,"wait":%s,"receive":%s},`,
		e.Started.UTC().Format("2006-01-02T15:04:05.000Z"), wait+receive, wait, receive)

	x.put("\n"+` "request":{"method":%s,"url":%s,"httpVersion":%s,"cookies":[],"headers":%s,"queryString":%s,"headersSize":-1,"bodySize":%s`,
		e.Method, e.URL, e.Protocol, e.Request.Headers, queryOf(e.URL), e.Request.Size)
	if e.Request.Size > 0 || e.Request.Gap != "" {
		x.put(`,"postData":`)
		if err := x.body(e.Request, x.requestText); err != nil {
			return err
		}
	}

	x.put("},\n"+` "response":{"status":%s,"statusText":%s,"httpVersion":%s,"cookies":[],"headers":%s,"redirectURL":%s,"headersSize":-1,"bodySize":%s`,
		e.Status, http.StatusText(e.Status), e.Protocol, e.Reply.Headers, headerOf(e.Reply.Headers).Get("Location"), e.Reply.Size)
	if len(e.Reply.Trailers) > 0 {
		x.put(`,"_trailers":%s`, e.Reply.Trailers)
	}
	x.put(`,"content":`)
	if err := x.body(e.Reply, x.replyText); err != nil {
		return err
	}
	_, err := x.out.WriteString("}}")
	return err
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// body writes a "postData" or a "content", with the fields that text adds.
func (x *exporter) body(m message, text func(stored, http.Header) error) error {
	body := stored{bytes.NewReader(m.Inline), m.Size}
	if m.File != "" {
		file, err := os.Open(filepath.Join(x.dir, m.File))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		defer file.Close()
		// It may have outgrown its limit since the export began, or a power cut took its end.
		if info, err := file.Stat(); err != nil || info.Size() < m.Size {
			body.size, m.Gap = 0, notSaved
		} else {
			body.file = file
		}
	}
	header := headerOf(m.Headers)
	x.put(`{"mimeType":%s`, header.Get("Content-Type"))
	if m.Gap != "" {
		x.put(`,"_gap":%s`, m.Gap)
	}
	defer x.put("}")
	return text(body, header)
}

// stored is a body that can be read more than once.
type stored struct {
	file io.ReaderAt
	size int64
}

func (s stored) open() io.Reader { return io.NewSectionReader(s.file, 0, s.size) }

// requestText writes a body as it was sent. HAR has no way for one that is not text.
func (x *exporter) requestText(body stored, _ http.Header) error {
	shape, err := measure(body.open())
	if err != nil {
		return err
	}
	return x.text(body.open(), shape, base64Size(body.size), "_encoding")
}

// replyText writes a body without its Content-Encoding, as HAR wants it. The
// bytes as they came go beside it, so that a replay gives exactly those.
func (x *exporter) replyText(body stored, header http.Header) error {
	codings := coding.Of(header)
	if len(codings) == 0 || body.size == 0 {
		shape, err := measure(body.open())
		if err != nil {
			return err
		}
		x.put(`,"size":%s`, body.size)
		return x.text(body.open(), shape, base64Size(body.size), "encoding")
	}

	x.put(`,"_encoded":`)
	if err := writeBase64(x.out, body.open()); err != nil {
		return err
	}
	var shape shape
	most := max(0, min(x.spare/4*3, x.work, maxBody))
	content, err := coding.Decode(body.open(), codings)
	if err == nil {
		shape, err = measure(io.LimitReader(content, most+1))
		x.work -= shape.size
	}
	if err != nil || shape.size > most {
		x.put(`,"size":%s,"comment":"The content is too large, or does not decode."`, body.size)
		return nil //nolint:nilerr // a replay needs only what is written above
	}
	x.put(`,"size":%s,"compression":%s,"_sha256":%s`, shape.size, shape.size-body.size, shape.sum)
	if content, err = coding.Decode(body.open(), codings); err != nil {
		return err
	}
	return x.text(content, shape, 0, "encoding")
}

// text writes the field "text", for which the recorder has set aside reserved bytes.
func (x *exporter) text(content io.Reader, shape shape, reserved int64, encodingField string) error {
	x.spare += reserved
	if shape.isText && shape.quotedSize <= x.spare {
		x.spare -= shape.quotedSize
		x.put(`,"text":`)
		return writeQuoted(x.out, content)
	}
	x.spare -= base64Size(shape.size)
	x.put(`,%s:"base64","text":`, encodingField)
	return writeBase64(x.out, content)
}
