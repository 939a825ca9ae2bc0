package har

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// A pack is a HAR file made ready to replay. It has bodies, decoded, and the
// details of each entry; then the index; then eight bytes that say where that begins.

type index struct {
	extension
	Entries []entry `json:"entries"`
}

// entry is what is needed to choose an answer.
type entry struct {
	Number     int    `json:"number"` // in the HAR file, from 1
	Label      string `json:"label"`  // the start of the target
	Target     string `json:"target"` // a hash of all of it
	Body       string `json:"body"`   // the request's fingerprint
	RequestGap gap    `json:"request_gap,omitempty"`
	Details    extent `json:"details"`
}

// details are the rest of an entry.
type details struct {
	RequestHeaders []pair `json:"request_headers"`
	RequestBody    extent `json:"request_body"`
	Status         int    `json:"status"`
	Headers        []pair `json:"headers"`
	Trailers       []pair `json:"trailers,omitempty"`
	Body           extent `json:"body"`
	Gap            gap    `json:"gap,omitempty"`
}

// packFile is what a pack is written to.
type packFile interface {
	io.ReaderAt
	io.WriterAt
}

type packWriter struct {
	file packFile
	out  *bufio.Writer
	size int64
}

// writeAt has fill write at a place, and makes its end that of the pack.
func (p *packWriter) writeAt(at int64, fill func(*bufio.Writer) error) (extent, error) {
	cursor := io.NewOffsetWriter(p.file, at)
	p.out.Reset(cursor)
	if err := fill(p.out); err != nil {
		return extent{}, err
	}
	if err := p.out.Flush(); err != nil {
		return extent{}, err
	}
	size, err := cursor.Seek(0, io.SeekCurrent)
	p.size = max(p.size, at+size)
	return extent{at, size}, err
}

func (p *packWriter) add(fill func(*bufio.Writer) error) (extent, error) {
	return p.writeAt(p.size, fill)
}

func (p *packWriter) addJSON(value any) (extent, error) {
	return p.add(func(out *bufio.Writer) error { return json.NewEncoder(out).Encode(value) })
}

// decodeBase64 works in place, where writing never catches up with reading. A
// file may say that a text is base64 only after the text.
func (p *packWriter) decodeBase64(text extent) (extent, error) {
	if text.At+text.Size == p.size {
		p.size = text.At
	}
	return p.writeAt(text.At, func(out *bufio.Writer) error {
		_, err := io.Copy(out, base64.NewDecoder(base64.StdEncoding, bufio.NewReaderSize(text.in(p.file), int(min(text.Size, 64<<10)))))
		if _, corrupt := errors.AsType[base64.CorruptInputError](err); corrupt || errors.Is(err, io.ErrUnexpectedEOF) {
			return errors.New("a body is not the base64 that it claims to be")
		}
		return err
	})
}

func (p *packWriter) finish(all index) error {
	where, err := p.addJSON(all)
	if err == nil {
		_, err = p.add(func(out *bufio.Writer) error { return binary.Write(out, binary.BigEndian, where.At) })
	}
	return err
}

func readIndex(path string) (all index, err error) {
	file, err := os.Open(path)
	if err != nil {
		return all, err
	}
	defer file.Close()
	var at int64
	end, err := file.Seek(-8, io.SeekEnd)
	if err == nil {
		err = binary.Read(file, binary.BigEndian, &at)
	}
	if err == nil {
		err = json.NewDecoder(extent{at, end - at}.in(file)).Decode(&all)
	}
	if all.Format > format {
		return all, fmt.Errorf("%s has format %d, and this release reads up to %d: upgrade Fumehood", path, all.Format, format)
	}
	if err != nil {
		return all, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return all, nil
}
