package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/fumehood/fumehood/client"
	"github.com/fumehood/fumehood/internal/home"
)

const noteVersion = 1

// note says which file "create --record" named. It stays on the client's side,
// so that no daemon can choose a path for the client to write.
type note struct {
	Version int    `json:"version"`
	Path    string `json:"path"`
}

func notePath(id string) (string, error) {
	dir, err := home.Find()
	return filepath.Join(dir.RecordingNotes(), url.QueryEscape(id)+".json"), err
}

func leaveNote(id, recording string) error {
	path, err := notePath(id)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return fmt.Errorf("note where to record: %w", err)
	}
	data, err := json.Marshal(note{Version: noteVersion, Path: recording})
	if err != nil {
		return err
	}
	file, err := newWholeFile(path)
	if err != nil {
		return err
	}
	return file.fill(bytes.NewReader(data))
}

// anyNotes saves asking for a sandbox's id where it could lead to no note.
func anyNotes() bool {
	dir, err := home.Find()
	if err != nil {
		return false
	}
	folder, err := os.Open(dir.RecordingNotes())
	if err != nil {
		return false
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(1)
	return len(names) > 0
}

// followNote writes a sandbox's recording afresh, if a note says where.
func followNote(ctx context.Context, box client.Box, id string) error {
	path, err := notePath(id)
	if err != nil || id == "" {
		return nil //nolint:nilerr // without a state directory, no note was left
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) { // a remote daemon's client may have no home
		return nil
	}
	if err != nil {
		return err
	}
	var n note
	if json.Unmarshal(data, &n) != nil || n.Version != noteVersion || !filepath.IsAbs(n.Path) {
		return fmt.Errorf("this release cannot read %s, which says where to record", path)
	}
	return saveRecording(ctx, box, &wholeFile{path: n.Path})
}

// refreshRecording is followNote for a sandbox that lives on. The daemon still
// has the recording, so a failure must not hide how a command ended.
func (a *app) refreshRecording(ctx context.Context, box client.Box, id string) {
	if err := followNote(ctx, box, id); err != nil {
		a.notef("warning: the recording is not up to date: %v", err)
	}
}

func dropNote(id string) {
	if path, err := notePath(id); err == nil {
		os.Remove(path) // one that is left names a sandbox that is gone, and does nothing
	}
}
