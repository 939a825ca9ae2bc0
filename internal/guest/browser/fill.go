package browser

import (
	"context"
	"os"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/keys"
)

func (a *action) fill(ctx context.Context) error {
	var left string
	err := a.withElement(ctx, func(n node) error {
		return a.following(ctx, n.frame, func() error {
			if err := n.ask(ctx, &left, "fill", a.Text); err != nil || left != "type" {
				return err
			}
			if err := n.replaceSelection(ctx, a.Text); err != nil {
				return err
			}
			if err := n.ask(ctx, nil, "filled"); !refused(err) { // the text may have led to another page
				return err
			}
			return nil
		})
	})
	if err == nil && left == "click" {
		return a.click(ctx)
	}
	return err
}

// replaceSelection edits as an input method does, with events that the page trusts.
func (f *frame) replaceSelection(ctx context.Context, text string) error {
	if text == "" {
		backspace, _ := keys.ForRune('\b')
		return pressChord(ctx, f.session, []keys.Key{backspace})
	}
	return f.session.Call(ctx, "Input.insertText", params{"text": text}, nil)
}

// chooser is a file dialog that a page asked for, and that was not shown.
type chooser struct {
	FrameID       string
	BackendNodeID int
}

// upload gives files to a file input, or else clicks the element and gives them
// to the dialog that it opens.
func (a *action) upload(ctx context.Context) error {
	for _, path := range a.Files {
		if err := checkReadable(path); err != nil {
			return err
		}
	}
	direct := false
	err := a.withElement(ctx, func(n node) error {
		input, err := n.find(ctx, "fileInput")
		if direct = input.object != ""; !direct {
			return err
		}
		defer input.release()
		return a.setFiles(ctx, input)
	})
	if err != nil || direct {
		return err
	}
	input, err := a.openChooser(ctx)
	if err != nil {
		return err
	}
	defer input.release()
	return a.setFiles(ctx, input)
}

// checkReadable does what Chromium leaves until the form is sent.
func checkReadable(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return api.Errorf(api.NotFound, "cannot upload: %v", err)
	}
	if !info.Mode().IsRegular() && !info.IsDir() {
		return api.Errorf(api.Invalid, "cannot upload %s, which is not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return api.Errorf(api.Forbidden, "cannot upload: %v", err)
	}
	return file.Close()
}

func (a *action) setFiles(ctx context.Context, input node) error {
	if err := input.ask(ctx, nil, "takesFiles", len(a.Files)); err != nil {
		return err
	}
	return a.following(ctx, input.frame, func() error {
		return input.session.Call(ctx, "DOM.setFileInputFiles", params{"objectId": input.object, "files": a.Files}, nil)
	})
}

func (a *action) openChooser(ctx context.Context) (node, error) {
	t := a.tab
	t.in.update(func() { t.chooser = nil })
	for _, part := range t.targets() {
		part.session.Post("Page.setInterceptFileChooserDialog", params{"enabled": true})
		defer part.session.Post("Page.setInterceptFileChooserDialog", params{"enabled": false})
	}
	if err := a.click(ctx); err != nil {
		return node{}, err
	}
	var opened *chooser
	if t.in.await(ctx, func() bool { opened = t.chooser; return opened != nil }) != nil {
		return node{}, obstaclef("%s is no file input, and a click on it opened none", a.subject())
	}
	frames, err := t.frames(ctx)
	if err != nil {
		return node{}, err
	}
	f := frameByID(frames, opened.FrameID)
	if f == nil {
		return node{}, api.Errorf(api.NotFound, "the frame that asked for files has gone")
	}
	return f.resolve(ctx, opened.BackendNodeID)
}
