package child

import (
	"slices"
	"strings"
	"sync"
	"unicode"
)

const (
	tailSize    = 4096
	maxLineSize = 300
)

// tail is a writer that keeps the end of what it is given.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p[max(0, len(p)-tailSize):]...)
	t.data = slices.Delete(t.data, 0, max(0, len(t.data)-tailSize))
	return len(p), nil
}

// lastLine returns the last line that says something. An X server marks its errors
// with "(EE)", and ends them with a line of that alone.
func (t *tail) lastLine() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, line := range slices.Backward(strings.Split(string(t.data), "\n")) {
		line = strings.TrimSpace(strings.ReplaceAll(line, "(EE)", ""))
		if strings.ContainsFunc(line, unicode.IsLetter) {
			return strings.ToValidUTF8(line[:min(len(line), maxLineSize)], "")
		}
	}
	return ""
}
