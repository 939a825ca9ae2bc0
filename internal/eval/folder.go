package eval

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/eval/task"
)

const (
	folderVersion = 1
	manifestFile  = "eval.json"
	resultFile    = "result.json"
)

// Folder holds the results of one evaluation, which a later process can go on with.
type Folder struct {
	Path    string
	Resumed bool
	manifest
	lock *flock.Flock
}

type manifest struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Conditions is a hash of what must be the same for two results to be counted together.
	Conditions string `json:"conditions"`
	// Unfinished is a hash of the tasks, until each run of them has a result.
	Unfinished string `json:"unfinished,omitempty"`
}

func shortHash(values ...any) string {
	text, _ := json.Marshal(values) // they are plain data
	return fmt.Sprintf("%.6x", sha256.Sum256(text))
}

func (e *Evaluation) manifest() manifest {
	var dirs []string
	for _, t := range e.Tasks {
		dirs = append(dirs, t.Path("."))
	}
	return manifest{
		Version: folderVersion, ID: strings.ToLower(rand.Text()[:10]),
		Conditions: shortHash(e.Agent.Name(), e.Agent, e.Spec, e.Replay, e.Timeout), Unfinished: shortHash(dirs),
	}
}

// ChooseFolder returns the one in parent where the same evaluation was interrupted, or else a new one.
func (e *Evaluation) ChooseFolder(parent string) string {
	wanted := e.manifest()
	entries, _ := os.ReadDir(parent) // it may be yet to come
	for _, entry := range entries {
		var found manifest
		path := filepath.Join(parent, entry.Name())
		if readJSON(filepath.Join(path, manifestFile), &found) == nil && found.Conditions == wanted.Conditions && found.Unfinished == wanted.Unfinished {
			return path
		}
	}
	return filepath.Join(parent, time.Now().Format("20060102-150405-")+wanted.ID[:4])
}

// OpenFolder takes a folder that is new, empty or of the same agent and sandbox, until it is closed.
func (e *Evaluation) OpenFolder(path string) (_ *Folder, err error) {
	manifestPath := filepath.Join(path, manifestFile)
	f := &Folder{Path: path, manifest: e.manifest(), lock: flock.New(manifestPath + ".lock")}
	entries, _ := os.ReadDir(path)
	if _, err := os.Stat(f.lock.Path()); err != nil && len(entries) > 0 {
		return nil, api.Errorf(api.Conflict, "%s has files that are not an evaluation's", path).WithHint("give --out a new folder")
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	if taken, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !taken {
		return nil, api.Errorf(api.Conflict, "another process is evaluating into %s", path).WithHint("wait for it, or give --out a new folder")
	}
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	var found manifest
	switch err := readJSON(manifestPath, &found); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, api.Errorf(api.Damaged, "read %s: %v", manifestPath, err).WithHint("give --out a new folder")
	case found.Version != folderVersion:
		return nil, api.Errorf(api.Unsupported, "%s has version %d, and this Fumehood reads version %d", manifestPath, found.Version, folderVersion)
	case found.Conditions != f.Conditions:
		return nil, api.Errorf(api.Conflict, "%s has the results of another agent or sandbox", path).WithHint("use the same flags as then, or give --out a new folder")
	default:
		f.ID, f.Resumed = found.ID, true
	}
	return f, writeWhole(manifestPath, jsonOf(f.manifest))
}

// Close lets another process take the folder.
func (f *Folder) Close() { _ = f.lock.Unlock() }

func (f *Folder) runPath(task string, number int) string { return runPath(f.Path, task, number) }

func runPath(folder, task string, number int) string {
	return filepath.Join(folder, "runs", filepath.FromSlash(task), strconv.Itoa(number))
}

// verdict returns a stored result, unless that is an error, is damaged or is of the task as it once was.
func (f *Folder) verdict(t *task.Task, number int) (result Result, found bool) {
	err := readJSON(filepath.Join(f.runPath(t.Name, number), resultFile), &result)
	same := result.Task == t.Name && result.Run == number && result.Digest == t.Digest
	return result, err == nil && same && (result.Outcome == Passed || result.Outcome == Failed)
}

func (f *Folder) store(result Result) error {
	return writeWhole(filepath.Join(f.runPath(result.Task, result.Run), resultFile), jsonOf(result))
}

func (f *Folder) conclude(report *Report) error {
	if report.Missing == 0 {
		f.Unfinished = ""
	}
	return errors.Join(
		writeWhole(filepath.Join(f.Path, "report.json"), jsonOf(report)),
		writeWhole(filepath.Join(f.Path, "junit.xml"), report.WriteJUnit),
		writeWhole(filepath.Join(f.Path, manifestFile), jsonOf(f.manifest)),
	)
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
