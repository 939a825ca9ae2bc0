package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// textOf joins the arguments, or with none reads standard input.
func (a *app) textOf(args []string) (string, error) {
	if len(args) > 0 {
		return strings.Join(args, " "), nil
	}
	return a.fileOrInput("text", nil)
}

// printText prints a sandbox's text as it is, but for a terminal, which it could drive.
func (a *app) printText(text string) error {
	if _, ok := terminalOf(a.stdout); ok && text != "" {
		text = indented(text, "") + "\n"
	}
	_, err := io.WriteString(a.stdout, text)
	return err
}

// save writes a file whole, or standard output for "-".
func (a *app) save(path string, data []byte) error {
	if path != "-" {
		file, err := newWholeFile(path)
		if err != nil {
			return err
		}
		return file.fill(bytes.NewReader(data))
	}
	if _, ok := terminalOf(a.stdout); ok || a.json {
		return api.Errorf(api.Invalid, "that cannot go to a terminal, or beside JSON").WithHint("name a file with -o")
	}
	_, err := a.stdout.Write(data)
	return err
}

// savePicture leaves the data out of the picture, which may then be printed.
func (a *app) savePicture(path string, picture *api.Picture) error {
	if picture == nil {
		return api.Errorf(api.Internal, "the daemon sent no picture")
	}
	data := picture.Data
	picture.Data = nil
	return a.save(path, data)
}

// pictureFormat goes by a file's name.
func pictureFormat(path string) string {
	if extension := strings.ToLower(filepath.Ext(path)); extension == ".jpg" || extension == ".jpeg" {
		return api.FormatJPEG
	}
	return api.FormatPNG
}

func (a *app) treeFormat() string {
	if a.json {
		return api.FormatJSON
	}
	return api.FormatText
}

func (a *app) printTree(text string, elements []api.Element, partial bool) error {
	if partial {
		a.notef("warning: the tree is too large, and this is its first part")
	}
	return a.print(append([]api.Element{}, elements...), func() error { return a.printText(text) })
}

// readBatch reads a list of actions, or a whole batch.
func readBatch[Action any](a *app, args []string, batch any, actions *[]Action) error {
	text, err := a.fileOrInput("batch", args)
	if err != nil {
		return err
	}
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		batch = actions
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(batch); err == nil && decoder.More() {
		err = errors.New("more follows it")
	}
	if err != nil {
		return api.Errorf(api.Invalid, "read the batch: %v", err)
	}
	return nil
}

// fileOrInput reads the file that the first argument names, or else standard input.
func (a *app) fileOrInput(what string, args []string) (string, error) {
	from := a.stdin
	if len(args) > 0 && args[0] != "-" {
		file, err := os.Open(args[0])
		if err != nil {
			return "", api.Errorf(api.Invalid, "%v", err)
		}
		defer file.Close()
		from = file
	}
	text, err := io.ReadAll(io.LimitReader(from, int64(api.MaxRequest)+1))
	if api.Size(len(text)) > api.MaxRequest {
		return "", api.Errorf(api.TooLarge, "the %s is larger than %s", what, api.MaxRequest)
	}
	return string(text), err
}
