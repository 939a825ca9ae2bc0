package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fumehood/fumehood/api"
)

// wholeFile replaces a file all at once, with one that only its owner can read.
// Nothing is on disk before the first write, since the folder may be mounted in
// a sandbox meanwhile.
type wholeFile struct {
	path  string   // absolute, with no link in it
	draft *os.File // once something is written
}

// newWholeFile fails if path could not be written.
func newWholeFile(path string) (*wholeFile, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, unwritable(path, err)
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(absolute))
	if err != nil {
		return nil, unwritable(path, err)
	}
	f := &wholeFile{path: filepath.Join(folder, filepath.Base(absolute))}
	defer f.discard()
	return f, f.begin()
}

func unwritable(path string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // its path is the draft's
	}
	return api.Errorf(api.Invalid, "cannot write %s: %v", path, err)
}

func (f *wholeFile) begin() error {
	if f.draft != nil {
		return nil
	}
	folder := filepath.Dir(f.path)
	// A sandbox that can write the folder must not steer the file elsewhere.
	if now, err := filepath.EvalSymlinks(folder); err == nil && now != folder {
		return unwritable(f.path, errors.New("its folder has become a link"))
	}
	if info, err := os.Lstat(f.path); err == nil && !info.Mode().IsRegular() {
		return unwritable(f.path, errors.New("it is there, and is not a regular file"))
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return unwritable(f.path, err)
	}
	var err error
	f.draft, err = os.CreateTemp(folder, ".fumehood-*")
	return f.explain(err)
}

func (f *wholeFile) explain(err error) error {
	if err == nil {
		return nil
	}
	return unwritable(f.path, err)
}

// Truncate implements [client.RecordingFile].
func (f *wholeFile) Truncate(size int64) error {
	if err := f.begin(); err != nil {
		return err
	}
	return f.explain(f.draft.Truncate(size))
}

// WriteAt implements [client.RecordingFile].
func (f *wholeFile) WriteAt(data []byte, offset int64) (int, error) {
	if err := f.begin(); err != nil {
		return 0, err
	}
	n, err := f.draft.WriteAt(data, offset)
	return n, f.explain(err)
}

// fill makes content the file's.
func (f *wholeFile) fill(content io.Reader) error {
	defer f.discard()
	if _, err := io.Copy(io.NewOffsetWriter(f, 0), content); err != nil {
		return err
	}
	return f.commit()
}

// commit puts what was written in the file's place.
func (f *wholeFile) commit() error {
	if f.draft == nil {
		return unwritable(f.path, errors.New("the daemon sent nothing for it"))
	}
	if err := f.draft.Close(); err != nil {
		return f.explain(err)
	}
	if err := os.Rename(f.draft.Name(), f.path); err != nil {
		return f.explain(errors.Unwrap(err))
	}
	f.draft = nil
	return nil
}

// discard drops what was written and not committed.
func (f *wholeFile) discard() {
	if f.draft != nil {
		f.draft.Close()
		os.Remove(f.draft.Name())
		f.draft = nil
	}
}
