package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fumehood/fumehood/api"
)

// patience turns a hang into a failure. No test relies on anything being faster.
const patience = 2 * time.Minute

// waitFor reports whether the condition came true.
func waitFor(condition func() bool) bool {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !condition(); pause = min(2*pause, 100*time.Millisecond) {
		if now := <-time.After(pause); now.After(deadline) {
			return false
		}
	}
	return true
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	if !waitFor(condition) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %.2000s\nwant %.2000s", fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

// sameBytes is equal for text that is too long to print.
func sameBytes(t *testing.T, got, want string) {
	t.Helper()
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	if got != want {
		t.Errorf("got %d bytes and want %d; from byte %d, got %.40q and want %.40q", len(got), len(want), at, got[at:], want[at:])
	}
}

func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("found no %q in:\n%.2000s", word, text)
		}
	}
}

func failsWith(t *testing.T, err error, code api.Code, words ...string) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Fatalf("got the error %+v, want one of kind %s", api.AsError(err), code)
	}
	mentions(t, err.Error()+"\n"+api.AsError(err).Hint, words...)
}

// denied checks that a command has denials of one kind alone, which are its own
// and have the words in their explanation.
func denied(t *testing.T, result api.Result, kind api.DenialKind, words ...string) {
	t.Helper()
	foreign := func(d api.Denial) bool { return d.Kind != kind || d.Unattributed }
	if len(result.Denials) == 0 || slices.ContainsFunc(result.Denials, foreign) {
		t.Fatalf("want a denial of kind %s, got %+v", kind, result)
	}
	mentions(t, fmt.Sprint(result.Denials), words...)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.2000q", err, text)
	}
	return value
}

// noise returns the same unrepeating bytes every time.
func noise(size api.Size) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	return string(data)
}

// folderOf returns a new folder with the given files, by name.
func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

func fileOf(t *testing.T, content string) string {
	t.Helper()
	return filepath.Join(folderOf(t, map[string]string{"file": content}), "file")
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}
