// Package archive copies a tree as tar, into a sandbox or out of one.
//
// An archive keeps modes, times, symbolic links, hard links and empty folders.
// It keeps no owners, devices, pipes or sockets.
package archive

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"strconv"
	"strings"
	"time"
)

// Contents is the top-level name of an archive that holds what is in a folder,
// and not the folder itself.
const Contents = "."

// TopName returns the name that a copy of source has, as with cp: the last
// element of the slash-separated path, or [Contents] for one such as "dir/.".
func TopName(source string) string {
	name := path.Base(source)
	if name == "/" || name == ".." {
		return Contents
	}
	return name
}

const scratchPrefix = ".fumehood-part-"

// ScratchName returns a fresh name for a file that is renamed once it is whole.
func ScratchName() string {
	// Guests that were restored from one state draw the same numbers, and may share a mount.
	return scratchPrefix + strconv.FormatUint(rand.Uint64()^uint64(time.Now().UnixNano()), 36)
}

// IsScratch reports whether name came from [ScratchName].
func IsScratch(name string) bool { return strings.HasPrefix(name, scratchPrefix) }

// at makes a file system's error name the path that the user knows, in place
// of a scratch name or one relative to a root.
func at(name string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	} else if failure, ok := errors.AsType[*os.LinkError](err); ok {
		err = failure.Err
	} else {
		return err
	}
	return &fs.PathError{Op: "copy", Path: name, Err: err}
}
