package cli

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/fumehood/fumehood/api"
)

// pictureKinds are in order of preference. The sandbox has no say in a file's name.
var pictureKinds = []struct {
	mime, extension string
	binary          bool
}{
	{"image/png", "png", true},
	{"image/jpeg", "jpg", true},
	{"image/gif", "gif", true},
	{"image/svg+xml", "svg", false},
	{"application/pdf", "pdf", true},
}

// gallery saves the pictures of one cell.
type gallery struct {
	dir   string // if empty, a temporary one is made for the first picture
	step  api.CellStarted
	saved int
}

// open fails before the cell runs, if it can, since a picture that is not saved is lost.
func (g *gallery) open() error {
	if g.dir == "" {
		return nil
	}
	if err := os.MkdirAll(g.dir, 0o777); err != nil {
		return unwritable(g.dir, err)
	}
	_, err := newWholeFile(filepath.Join(g.dir, ".picture"))
	return err
}

// save returns the path of a result's picture, or nothing if it has none.
func (g *gallery) save(bundle api.Bundle) (path string, err error) {
	data, extension := pictureOf(bundle)
	if data == nil {
		return "", nil
	}
	if g.dir == "" {
		if g.dir, err = os.MkdirTemp("", "fumehood-pictures-"); err != nil {
			return "", err
		}
	}
	g.saved++
	path = filepath.Join(g.dir, fmt.Sprintf("%s-%d-%d.%s", url.QueryEscape(g.step.Sandbox), g.step.Step, g.saved, extension))
	file, err := newWholeFile(path)
	if err != nil {
		return "", err
	}
	return path, file.fill(bytes.NewReader(data))
}

func pictureOf(bundle api.Bundle) (data []byte, extension string) {
	for _, kind := range pictureKinds {
		switch form := bundle[kind.mime]; {
		case form == "":
		case !kind.binary:
			return []byte(form), kind.extension
		default:
			if data, err := base64.StdEncoding.DecodeString(form); err == nil {
				return data, kind.extension
			}
		}
	}
	return nil, ""
}
