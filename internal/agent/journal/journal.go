// Package journal keeps a task's checkpoints and pictures, each sealed with
// AES-256-GCM in a file of its own.
//
// A checkpoint is bound to its journal, its number and the one before it, so none
// can be changed, moved or dropped unnoticed. The head names the last, so that
// cannot be dropped either.
package journal

import (
	"bytes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fumehood/fumehood/api"
)

// heading begins each file, and is its format's version.
const heading = "fumehood checkpoint 1\n"

const (
	headFile      = "head"
	pictureFolder = "pictures"
	tagSize       = 16
)

type head struct {
	ID    string `json:"id"`
	Count int    `json:"count"` // a crash may leave it one behind
}

// Journal is one task's folder. One goroutine uses it.
type Journal struct {
	dir  string
	key  cipher.AEAD
	head head
	tag  []byte // of the last checkpoint
}

// Create begins a journal in an empty folder.
func Create(dir string, key cipher.AEAD) (*Journal, error) {
	j := &Journal{dir: dir, key: key, head: head{ID: rand.Text()}}
	if err := os.MkdirAll(filepath.Join(dir, pictureFolder), 0o700); err != nil {
		return nil, err
	}
	return j, j.writeHead()
}

// Open passes each checkpoint to take, oldest first.
func Open[Checkpoint any](dir string, key cipher.AEAD, take func(*Checkpoint)) (*Journal, error) {
	j := &Journal{dir: dir, key: key}
	text, _, err := j.read(headFile, nil)
	if err == nil {
		err = json.Unmarshal(text, &j.head)
	}
	if err != nil {
		return nil, err
	}
	promised := j.head.Count
	for j.head.Count = 0; ; j.head.Count++ {
		name := j.nextName()
		if _, err := os.Lstat(filepath.Join(dir, name)); errors.Is(err, fs.ErrNotExist) && j.head.Count >= promised {
			return j, nil
		}
		checkpoint := new(Checkpoint)
		if text, j.tag, err = j.read(name, j.link()); err == nil {
			err = json.Unmarshal(text, checkpoint)
		}
		if err != nil {
			return nil, err
		}
		take(checkpoint)
	}
}

// Add returns once a checkpoint is on the disk.
func (j *Journal) Add(checkpoint []byte) error {
	tag, err := j.write(j.nextName(), checkpoint, j.link())
	if err != nil {
		return fmt.Errorf("store a checkpoint: %w", err)
	}
	j.tag = tag
	j.head.Count++
	return j.writeHead()
}

// PutPicture stores a picture, unless it is there, and returns its id.
func (j *Journal) PutPicture(data []byte) (string, error) {
	sum := sha256.Sum256(data)
	id := hex.EncodeToString(sum[:16])
	_, err := os.Lstat(filepath.Join(j.dir, pictureFolder, id))
	if err != nil {
		_, err = j.write(pictureFolder+"/"+id, data, nil)
	}
	return id, err
}

// Picture returns one.
func (j *Journal) Picture(id string) ([]byte, error) {
	data, _, err := j.read(pictureFolder+"/"+filepath.Base(id), nil)
	return data, err
}

func (j *Journal) nextName() string { return fmt.Sprintf("%06d.checkpoint", j.head.Count+1) }

func (j *Journal) link() []byte { return append([]byte(j.head.ID), j.tag...) }

func (j *Journal) writeHead() error {
	text, _ := json.Marshal(j.head) // it cannot fail
	_, err := j.write(headFile, text, nil)
	return err
}

// write leaves a whole file or none. A head is never ahead of what was synced before it.
func (j *Journal) write(name string, content, link []byte) (tag []byte, err error) {
	sealed := j.key.Seal([]byte(heading), nil, content, append([]byte(name), link...))
	draft, err := os.OpenFile(filepath.Join(j.dir, "draft"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = draft.Write(sealed)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), filepath.Join(j.dir, name))
	}
	return bytes.Clone(sealed[len(sealed)-tagSize:]), err
}

func (j *Journal) read(name string, link []byte) (content, tag []byte, err error) {
	path := filepath.Join(j.dir, name)
	damaged := func(how string) error {
		return api.Errorf(api.Damaged, "the checkpoint %s %s", path, how).WithHint("restore it from a copy, or remove the task with 'fumehood agent rm'")
	}
	sealed, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, damaged("is missing")
	} else if err != nil {
		return nil, nil, err
	}
	sealed, known := bytes.CutPrefix(sealed, []byte(heading))
	if !known {
		return nil, nil, damaged("was changed or cut, or is of a later release")
	}
	if content, err = j.key.Open(nil, nil, sealed, append([]byte(name), link...)); err != nil {
		return nil, nil, damaged("was changed or cut, or sealed with another key")
	}
	return content, bytes.Clone(sealed[len(sealed)-tagSize:]), nil
}
