package mapper

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/fumehood/fumehood/api"
)

// Journal is a file of results, from which a batch resumes.
type Journal struct {
	*os.File
	// Finished has, by id, the rows that must not run again. Those that the
	// environment failed are not among them.
	Finished map[string]Finished
}

// Finished is what a resumed batch needs to know of a result.
type Finished struct {
	OK     bool
	Digest string
}

// OpenJournal makes the file if need be, and holds it for this process alone.
func OpenJournal(path string) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, api.Errorf(api.Invalid, "cannot write the results: %v", err)
	}
	j := &Journal{File: file, Finished: map[string]Finished{}}
	if info, statErr := file.Stat(); statErr != nil || !info.Mode().IsRegular() {
		err = api.Errorf(api.Invalid, "%s is not a regular file", path).WithHint("without --output, results go to standard output")
	} else if isHeld(file) {
		err = api.Errorf(api.Conflict, "another batch is writing to %s", path)
	} else {
		err = j.read()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return j, nil
}

// read leaves the file at the end of its last whole line, and drops any part of another.
func (j *Journal) read() error {
	const opening = `{"version":`
	lines := bufio.NewReader(j.File)
	var whole int64
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err != nil && bytes.HasPrefix([]byte(opening), line[:min(len(line), len(opening))]) {
			_, err = j.Seek(whole, io.SeekStart)
			return errors.Join(err, j.Truncate(whole))
		}
		var result struct {
			Version int
			ID      string
			Failure Culprit
			Finished
		}
		if err != nil || json.Unmarshal(line, &result) != nil || result.Version != resultVersion || result.Digest == "" {
			return api.Errorf(api.Invalid, "line %d of %s is not a result that this release wrote", number, j.Name()).WithHint("name another --output")
		}
		if whole += int64(len(line)); result.Failure != OfEnvironment {
			j.Finished[result.ID] = result.Finished
		}
	}
}

// Line returns the result as a line of JSON.
func (r *Result) Line() []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(r) // all of it came from JSON
	return line.Bytes()
}
