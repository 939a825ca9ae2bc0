package tool

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

// Read asks for a text file, or a part of one.
type Read struct {
	Path string `json:"path" jsonschema:"In the workspace."`
	From int    `json:"from_line,omitempty" jsonschema:"The first line to show, from 1. The result says where to go on."`
}

// Write replaces a file, or makes it and its folders.
type Write struct {
	Path    string `json:"path" jsonschema:"In the workspace."`
	Content string `json:"content"`
}

// Edit replaces text that a file has once.
type Edit struct {
	Path string `json:"path" jsonschema:"In the workspace."`
	Old  string `json:"old_text" jsonschema:"Text that the file has exactly once."`
	New  string `json:"new_text"`
}

// List asks for a folder's entries.
type List struct {
	Path string `json:"path,omitempty" jsonschema:"In the workspace, which is the default."`
}

func (k Kit) files(path string) (client.Files, error) {
	if slices.Contains(strings.Split(path, "/"), "..") {
		return client.Files{}, api.Errorf(api.Forbidden, "the path %.200q has '..' in it, and file tools stay in the workspace", path)
	}
	return k.Box.Files().Confined(), nil
}

func (k Kit) tooLarge(path string) error {
	return api.Errorf(api.TooLarge, "%.200q is past the limit of %d bytes for a file tool", path, k.MaxFile)
}

// Bytes returns a file of the workspace, whatever it holds.
func (k Kit) Bytes(ctx context.Context, path string) ([]byte, error) {
	files, err := k.files(path)
	if err != nil {
		return nil, err
	}
	file, err := files.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(k.MaxFile)+1))
	if api.Size(len(content)) > k.MaxFile {
		return nil, k.tooLarge(path)
	}
	return content, err
}

func (k Kit) text(ctx context.Context, path string) (string, error) {
	content, err := k.Bytes(ctx, path)
	if err == nil && (!utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0) {
		err = api.Errorf(api.Invalid, "%.200q is not text in UTF-8; it has %d bytes", path, len(content))
	}
	return string(content), err
}

// Read gives as many whole lines as fit.
func (k Kit) Read(ctx context.Context, read Read) (Output, error) {
	text, err := k.text(ctx, read.Path)
	if err != nil {
		return Output{}, err
	}
	return Output{Text: k.Page("file", text, read.From)}, nil
}

// Page gives as many whole lines of some text as fit, and says where to go on.
func (k Kit) Page(what, text string, from int) string {
	var shown strings.Builder
	number := 0
	for line := range strings.Lines(text) {
		if number++; number < from {
			continue
		}
		if shown.Len() > 0 && shown.Len()+len(line) > k.MaxOutput {
			return fmt.Sprintf("%s[More follows: read on with from_line %d.]", shown.String(), number)
		}
		shown.WriteString(Cut(line, k.MaxOutput))
	}
	return cmp.Or(shown.String(), fmt.Sprintf("[The %s has %d lines.]", what, number))
}

// Write leaves the whole of the new file, or of the old one.
func (k Kit) Write(ctx context.Context, write Write) (Output, error) {
	files, err := k.files(write.Path)
	if err == nil && api.Size(len(write.Content)) > k.MaxFile {
		err = k.tooLarge(write.Path)
	}
	if err == nil {
		_, err = files.Write(ctx, write.Path, strings.NewReader(write.Content))
	}
	if err != nil {
		return Output{}, err
	}
	return Output{Text: fmt.Sprintf("Wrote %d bytes to %s.", len(write.Content), write.Path)}, nil
}

// Edit is a read and a write.
func (k Kit) Edit(ctx context.Context, edit Edit) (Output, error) {
	text, err := k.text(ctx, edit.Path)
	if err != nil {
		return Output{}, err
	}
	if count := strings.Count(text, edit.Old); count != 1 || edit.Old == "" {
		return Output{}, api.Errorf(api.Invalid, "%.200q has old_text %d times, and it must be there once", edit.Path, count)
	}
	return k.Write(ctx, Write{Path: edit.Path, Content: strings.Replace(text, edit.Old, edit.New, 1)})
}

// List gives a line for each entry.
func (k Kit) List(ctx context.Context, list List) (Output, error) {
	files, err := k.files(list.Path)
	if err != nil {
		return Output{}, err
	}
	entries, err := files.List(ctx, cmp.Or(list.Path, "."))
	lines := make([]string, len(entries))
	for i, entry := range entries {
		switch {
		case entry.Target != "":
			lines[i] = entry.Name + " -> " + entry.Target
		case entry.Type == "dir":
			lines[i] = entry.Name + "/"
		default:
			lines[i] = fmt.Sprintf("%s (%d bytes)", entry.Name, entry.Size)
		}
	}
	return Output{Text: cmp.Or(Cut(Lines(lines...), k.MaxOutput), "[The folder is empty.]")}, err
}
