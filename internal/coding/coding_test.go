package coding_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/coding"
	"github.com/fumehood/fumehood/internal/coding/codingtest"
)

func decode(body []byte, header string) ([]byte, error) {
	content, err := coding.Decode(bytes.NewReader(body), coding.Of(http.Header{"Content-Encoding": {header}}))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(content)
}

func TestOnlyAWholeBodyDecodes(t *testing.T) {
	content := bytes.Repeat([]byte("some text "), 1000)
	for _, name := range codingtest.Names {
		body, header := codingtest.Encode(content, name), "identity, "+strings.ToUpper(codingtest.Header(name))
		if got, err := decode(body, header); err != nil || !bytes.Equal(got, content) {
			t.Errorf("%s: %d bytes, %v", name, len(got), err)
		}
		if got, err := decode(nil, header); err != nil || len(got) > 0 {
			t.Errorf("%s, empty: %q, %v", name, got, err)
		}
		for damage, body := range map[string][]byte{"cut": body[:len(body)/2], "followed": append(body, "and some more"...)} {
			if _, err := decode(body, header); err == nil {
				t.Errorf("%s, %s: no error", name, damage)
			}
		}
	}
}

func TestWhatCannotBeDecodedInBoundsIsRefused(t *testing.T) {
	for _, header := range []string{"compress", "gzip, gzip, gzip, gzip, gzip"} {
		if _, err := decode(nil, header); !errors.Is(err, api.Unsupported) {
			t.Errorf("%s: %v", header, err)
		}
	}
	frame := func(windowLog byte) []byte {
		return []byte{0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3, 9, 0, 0, 'x'}
	}
	if got, err := decode(frame(23), "zstd"); err != nil || string(got) != "x" {
		t.Errorf("a window of 8 MiB: %q, %v", got, err)
	}
	if _, err := decode(frame(28), "zstd"); err == nil {
		t.Error("a window of 256 MiB was accepted")
	}
}

func TestWhatWasFlushedComesBeforeTheEnd(t *testing.T) {
	for _, name := range codingtest.Names {
		var sent bytes.Buffer
		w := codingtest.NewWriter(&sent, name)
		const event = "data: first\n\n"
		if _, err := io.WriteString(w, event); errors.Join(err, w.Flush()) != nil {
			t.Fatal(name, "did not encode")
		}
		content, err := coding.Decode(io.MultiReader(&sent, wouldBlock{t, name}), []string{codingtest.Header(name)})
		if err != nil {
			t.Fatal(err)
		}
		got := make([]byte, 1024)
		if n, err := content.Read(got); string(got[:n]) != event {
			t.Errorf("%s: %q, %v", name, got[:n], err)
		}
	}
}

type wouldBlock struct {
	*testing.T
	name string
}

func (w wouldBlock) Read([]byte) (int, error) {
	w.Errorf("%s waits for more", w.name)
	return 0, io.ErrNoProgress
}
