package timeline

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/fumehood/fumehood/api"
)

const (
	networkFormat = 1
	// networkFileSize is where a file is set aside, in place of the one before.
	// A sandbox decides how many events there are, so they need a bound.
	networkFileSize = 32 << 20
	// OlderSuffix ends the name of the file that was set aside.
	OlderSuffix = ".1"
)

// networkLine is an event, or the format with which each file opens.
type networkLine struct {
	Format int `json:"format,omitempty"`
	*api.NetworkEvent
}

// NetworkLog keeps a sandbox's network events, in the order in which they ended.
// Its file appears with the first.
type NetworkLog struct {
	Path string

	mu   sync.Mutex
	file *os.File // open from a write until the next Rest
	size int64
}

// Add records an event.
func (l *NetworkLog) Add(event *api.NetworkEvent) error {
	text, err := json.Marshal(event)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size >= networkFileSize {
		l.rest()
		if err := os.Rename(l.Path, l.Path+OlderSuffix); err != nil {
			return err
		}
	}
	if l.file == nil {
		if l.file, err = os.OpenFile(l.Path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return err
		}
		l.size, _ = l.file.Seek(0, io.SeekEnd) // it cannot fail
		// The line break ends whatever a crash or a full disk cut short.
		text = append(fmt.Appendf(nil, "\n{\"format\":%d}\n", networkFormat), text...)
	}
	written, err := l.file.Write(append(text, '\n'))
	if l.size += int64(written); err != nil {
		l.rest()
	}
	return err
}

// Rest closes the file until the next event.
func (l *NetworkLog) Rest() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rest()
}

func (l *NetworkLog) rest() {
	_ = l.file.Close() // nil unless an event was written, which has reported any failure
	l.file, l.size = nil, 0
}

// Snapshot returns a function that reads, once, the events recorded until now.
func (l *NetworkLog) Snapshot() (each func(visit func(*api.NetworkEvent)) error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var files []*os.File
	var parts []io.Reader
	var failure error
	for _, path := range []string{l.Path + OlderSuffix, l.Path} {
		file, err := os.Open(path)
		if err == nil {
			size, _ := file.Seek(0, io.SeekEnd) // it cannot fail
			files, parts = append(files, file), append(parts, io.NewSectionReader(file, 0, size))
		} else if !errors.Is(err, fs.ErrNotExist) {
			failure = err
		}
	}
	return func(visit func(*api.NetworkEvent)) error {
		for _, file := range files {
			defer file.Close()
		}
		return errors.Join(failure, l.read(io.MultiReader(parts...), visit))
	}
}

func (l *NetworkLog) read(text io.Reader, visit func(*api.NetworkEvent)) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, networkFileSize)
	for lines.Scan() {
		var line networkLine
		switch err := json.Unmarshal(lines.Bytes(), &line); {
		case err != nil: // empty, or cut short
		case line.Format > networkFormat:
			return fmt.Errorf("%s has format %d, and this release reads up to %d: upgrade Fumehood", l.Path, line.Format, networkFormat)
		case line.NetworkEvent != nil:
			visit(line.NetworkEvent)
		}
	}
	return lines.Err()
}
