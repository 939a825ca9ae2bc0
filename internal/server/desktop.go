package server

import (
	"context"
	"strconv"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/sandbox"
	"github.com/fumehood/fumehood/internal/wire"
)

func (s *Server) desktopRoutes() {
	const box, png = "/v1/sandboxes/{box}", "image/png"
	answer(s, operation("POST "+box+"/desktop", "actOnDesktop", "Carry out actions on its screen"), withBody(s, (*sandbox.Box).Desktop))
	answer(s, operation("POST "+box+"/browser", "actInBrowser", "Carry out actions in its browser"), withBody(s, (*sandbox.Box).Browser))
	produce(s, operation("GET "+box+"/screenshot", "takeScreenshot", "Take a picture of its screen"), png, binarySchema(), s.takeScreenshot)
	produce(s, operation("GET "+box+"/frames/{frame}", "getFrame", "Get a screenshot of its timeline"), png, binarySchema(), s.getFrame)
	upgrade(s, operation("GET "+box+"/desktop/vnc", "viewDesktop", "Open a WebSocket that carries VNC"), s.viewDesktop)
	upgrade(s, operation("GET "+box+"/browser/devtools", "attachToBrowser", "Open a WebSocket that carries the DevTools protocol"), s.attachToBrowser)
}

type screenshotInput struct {
	BoxPath
	Region  string `query:"region" doc:"X,Y,WIDTH,HEIGHT, in the screen's pixels."`
	Window  string `query:"window" doc:"A window's id, or else its class or a part of its title."`
	Size    string `query:"size" doc:"Of the picture, such as '960x540'."`
	Format  string `query:"format" doc:"'png' (the default) or 'jpeg'."`
	Quality int    `query:"quality" doc:"Of a JPEG: 1 to 100."`
	Pointer bool   `query:"pointer" doc:"Draw the pointer."`
	Marks   bool   `query:"marks" doc:"Draw the references of the tree."`
}

func (in *screenshotInput) action() (action api.DesktopAction, err error) {
	action = api.DesktopAction{Type: api.DesktopScreenshot, Window: in.Window, Shot: api.Shot{Format: in.Format, Quality: in.Quality, Pointer: in.Pointer, Marks: in.Marks}}
	if in.Region != "" {
		action.Region = new(api.Rect)
		*action.Region, err = api.ParseRect(in.Region)
	}
	if in.Size != "" && err == nil {
		action.Size, err = api.ParseResolution(in.Size)
	}
	return action, err
}

func (s *Server) takeScreenshot(ctx context.Context, in *screenshotInput, w *replyWriter) error {
	box, err := s.find(ctx, in.BoxPath)
	if err != nil {
		return err
	}
	action, err := in.action()
	if err != nil {
		return err
	}
	reply, err := box.Desktop(ctx, api.DesktopBatch{Actions: []api.DesktopAction{action}})
	if err != nil {
		return err
	}
	picture := reply.Results[0].Picture
	if picture == nil {
		return api.Errorf(api.Unavailable, "the sandbox's desktop gave no picture")
	}
	defer wire.Recycle(picture)
	return writePicture(w, picture)
}

type frameInput struct {
	BoxPath
	Frame string `path:"frame" doc:"As a step or a picture names it."`
}

func (s *Server) getFrame(ctx context.Context, in *frameInput, w *replyWriter) error {
	box, err := s.find(ctx, in.BoxPath)
	if err != nil {
		return err
	}
	picture, err := box.Frame(in.Frame)
	if err != nil {
		return err
	}
	return writePicture(w, picture)
}

func writePicture(w *replyWriter, picture *api.Picture) error {
	header := w.Header()
	header.Set("Content-Type", "image/"+picture.Format)
	header.Set("Content-Length", strconv.Itoa(len(picture.Data)))
	header.Set("X-Content-Type-Options", "nosniff") // the bytes are a sandbox's
	header.Set("Cache-Control", "no-store")
	_, err := w.Write(picture.Data)
	return err
}

type viewInput struct {
	BoxPath
	Control bool `query:"control" doc:"Pass on keys, the pointer and the clipboard. Otherwise it only shows."`
}

func (s *Server) viewDesktop(ctx context.Context, in *viewInput, socket *socket) error {
	box, err := s.find(ctx, in.BoxPath)
	if err != nil {
		return err
	}
	return box.View(ctx, in.Control, socket.acceptBytes)
}

func (s *Server) attachToBrowser(ctx context.Context, in *BoxPath, socket *socket) error {
	box, err := s.find(ctx, *in)
	if err != nil {
		return err
	}
	return box.DevTools(ctx, socket.acceptMessages)
}
