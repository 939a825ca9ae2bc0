package har

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fumehood/fumehood/api"
)

// importer turns a HAR file into a pack.
type importer struct {
	scanner
	pack  packWriter
	index index
	seen  int // entries, with those that were passed over
}

// importHAR returns the number of entries that it kept, and the pack's size.
func importHAR(har io.Reader, file packFile) (entries int, size int64, err error) {
	im := importer{scanner: newScanner(har), pack: packWriter{file: file, out: bufio.NewWriterSize(nil, 64<<10)}}
	err = im.file()
	if err == nil {
		im.index.Format = format
		err = im.pack.finish(im.index)
	}
	_, ours := errors.AsType[*api.Error](err)
	if _, ofDisk := errors.AsType[*fs.PathError](err); err != nil && !ours && !ofDisk {
		err = api.Errorf(api.Invalid, "the recording is not valid HAR: %v", err).
			WithHint("give a file that --record wrote, or that a browser's network tools saved")
	}
	return len(im.index.Entries), im.pack.size, err
}

func (im *importer) file() error {
	found := false
	log := fields{
		"_fumehood": func() error {
			err := im.decode(&im.index.extension)
			if im.index.Format > format {
				return api.Errorf(api.Unsupported, "the recording has format %d, and this release reads up to %d", im.index.Format, format).WithHint("upgrade Fumehood")
			}
			return err
		},
		"entries": func() error {
			found = true
			return im.list('[', ']', func() error {
				if im.seen++; im.seen > maxEntries {
					return api.Errorf(api.TooLarge, "a recording has at most %d entries", maxEntries)
				}
				if err := im.entry(); err != nil {
					return fmt.Errorf("entry %d: %w", im.seen, err)
				}
				return nil
			})
		},
	}
	if err := im.object(fields{"log": func() error { return im.object(log) }}); err != nil {
		return err
	}
	if !found {
		return errors.New("it has no log.entries")
	}
	if _, err := im.peek(); err == nil {
		return errors.New("more follows its end")
	} else if !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return nil
}

// body is a "postData" or a "content".
type body struct {
	text, encoded       extent
	hasText, hasEncoded bool
	sum                 string // of the text, when it was exported
	mimeType            string
	size                float64
	params              []pair
	gap                 gap
}

func (im *importer) body(b *body) error {
	var encoding string
	err := im.object(fields{
		"encoding": &encoding, "_encoding": &encoding, "mimeType": &b.mimeType, "size": &b.size,
		"params": &b.params, "_gap": &b.gap, "_sha256": &b.sum,
		"text": func() (err error) {
			b.hasText = true
			b.text, err = im.pack.add(im.text)
			return err
		},
		"_encoded": func() (err error) {
			b.hasEncoded = true
			if b.encoded, err = im.pack.add(im.text); err == nil {
				b.encoded, err = im.pack.decodeBase64(b.encoded)
			}
			return err
		},
	})
	switch {
	case err != nil:
	case b.gap != "" && b.gap != cut && b.gap != tooLarge && b.gap != notSaved:
		err = fmt.Errorf("the _gap %.40q is unknown", b.gap)
	case strings.EqualFold(encoding, "base64"):
		b.text, err = im.pack.decodeBase64(b.text)
	case encoding != "":
		err = fmt.Errorf("a body has the encoding %.40q, and only base64 is read", encoding)
	}
	return err
}

func (im *importer) entry() error {
	var (
		method, address string
		sent, received  body
		d               = details{Status: -1}
	)
	request := fields{"method": &method, "url": &address, "headers": &d.RequestHeaders, "postData": func() error { return im.body(&sent) }}
	response := fields{"status": &d.Status, "headers": &d.Headers, "_trailers": &d.Trailers, "content": func() error { return im.body(&received) }}
	err := im.object(fields{
		"request":  func() error { return im.object(request) },
		"response": func() error { return im.object(response) },
	})
	scheme, _, absolute := strings.Cut(strings.ToLower(address), ":")
	switch {
	case err != nil:
		return err
	case !httpguts.ValidHeaderFieldName(method) || !absolute:
		return errors.New("its request needs a method and a whole URL")
	case d.Status == 0 || scheme != "http" && scheme != "https":
		return nil // a browser also lists what failed, and what needed no network
	case d.Status < http.StatusOK && d.Status != http.StatusSwitchingProtocols || d.Status > 999:
		return errors.New("its response needs a status from 200 to 999")
	}

	header := headerOf(d.RequestHeaders)
	if err := im.settleRequest(&d, header, sent); err != nil {
		return err
	}
	if err := im.settleReply(&d, method, received); err != nil {
		return err
	}
	target := targetOf(method, address, header)
	e := entry{Number: im.seen, Label: label(target), Target: hashOf(target), RequestGap: sent.gap}
	if sent.gap == "" {
		seen, err := fingerprintOf(d.RequestBody.in(im.pack.file), header)
		if err != nil {
			return err
		}
		e.Body = seen.sum
	}
	e.Details, err = im.pack.addJSON(d)
	im.index.Entries = append(im.index.Entries, e)
	return err
}

// settleRequest keeps of a request what says how to read its body.
func (im *importer) settleRequest(d *details, header http.Header, sent body) (err error) {
	if header.Get("Content-Type") == "" {
		header.Set("Content-Type", sent.mimeType)
	}
	d.RequestHeaders = pairsOf(http.Header{"Content-Type": header["Content-Type"], "Content-Encoding": header["Content-Encoding"]})
	if d.RequestBody = sent.text; sent.text.Size > 0 || len(sent.params) == 0 {
		return nil
	}
	var form []string // HAR may have a form's fields in place of its text
	for _, p := range sent.params {
		form = append(form, url.QueryEscape(p.Name)+"="+url.QueryEscape(p.Value))
	}
	d.RequestBody, err = im.pack.add(func(out *bufio.Writer) error {
		_, err := out.WriteString(strings.Join(form, "&"))
		return err
	})
	return err
}

// settleReply chooses the bytes to answer with, and makes the headers true of them.
func (im *importer) settleReply(d *details, method string, received body) error {
	header := headerOf(d.Headers)
	for _, name := range []string{"Connection", "Keep-Alive", "Transfer-Encoding", "Trailer"} {
		header.Del(name)
	}
	defer func() { d.Headers = pairsOf(header) }()
	if !hasBody(method, d.Status) {
		return nil
	}
	if received.hasEncoded && received.hasText { // a text that someone has edited wins
		shape, err := measure(received.text.in(im.pack.file))
		if err != nil {
			return err
		}
		received.hasEncoded = shape.sum == received.sum
	}
	d.Body, d.Gap = received.text, received.gap
	switch {
	case received.hasEncoded:
		d.Body = received.encoded
	case !received.hasText && received.size > 0 && d.Gap == "" && header.Get("Location") == "":
		d.Gap = notSaved
	case d.Body.Size > 0 || header.Get("Content-Length") != "0":
		header.Del("Content-Encoding")
	}
	if header.Get("Content-Length") != "" && d.Gap == "" {
		header.Set("Content-Length", strconv.FormatInt(d.Body.Size, 10))
	}
	return nil
}
