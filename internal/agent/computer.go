package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
	"github.com/fumehood/fumehood/internal/agent/tool"
)

// useComputer carries out a call, and returns the screen once that is still.
func (t *Task) useComputer(ctx context.Context, computer *model.Computer) (output tool.Output, _ *model.Picture, err error) {
	if len(computer.Browser) > 0 {
		reply, err := t.box.Browser().Do(ctx, computer.Browser...)
		if output.Denials = reply.Denials; err != nil {
			return output, nil, err
		}
	}
	picture, reply, err := t.actAndLook(ctx, computer.Desktop, computer.Zoom)
	if err != nil {
		return output, nil, err
	}
	for _, result := range reply.Results {
		if result.Pointer != nil {
			output.Text = fmt.Sprintf("X=%d,Y=%d", result.Pointer.X, result.Pointer.Y)
		}
	}
	output.Denials = append(output.Denials, reply.Denials...)
	output.Text = tool.WithDenials(output.Text, output.Denials)
	return output, picture, nil
}

// look returns the screen once it is still.
func (t *Task) look(ctx context.Context, zoom *api.Rect) (picture *model.Picture, _ []api.Denial, err error) {
	var reply api.DesktopReply
	err = t.insist(ctx, func() (err error) {
		picture, reply, err = t.actAndLook(ctx, nil, zoom)
		return err
	})
	return picture, reply.Denials, err
}

// actAndLook is one round trip.
func (t *Task) actAndLook(ctx context.Context, actions []api.DesktopAction, zoom *api.Rect) (*model.Picture, api.DesktopReply, error) {
	shot := api.DesktopAction{Type: api.DesktopScreenshot, Shot: api.Shot{Region: zoom}}
	if zoom != nil && min(zoom.Width, zoom.Height) > 0 {
		scale := min(float64(t.view.Width)/float64(zoom.Width), float64(t.view.Height)/float64(zoom.Height))
		shot.Size = api.Resolution{Width: max(1, int(scale*float64(zoom.Width))), Height: max(1, int(scale*float64(zoom.Height)))}
	}
	settle := api.DesktopAction{Type: api.DesktopSettle, Duration: t.Settings.Settle}
	reply, err := t.box.Desktop().At(t.view).Do(ctx, append(slices.Clip(actions), settle, shot)...)
	if err != nil {
		return nil, reply, err
	}
	taken := reply.Results[len(reply.Results)-1].Picture
	if taken == nil {
		return nil, reply, api.Errorf(api.Unavailable, "the sandbox gave no screenshot")
	}
	id, err := t.journal.PutPicture(taken.Data)
	if err != nil {
		return nil, reply, &end{Failed, "store a screenshot: " + err.Error()}
	}
	return &model.Picture{ID: id, Width: taken.Width, Height: taken.Height}, reply, nil
}

// pageURL is for the one vendor that wants it, since asking is a step and would start a browser.
func (t *Task) pageURL(ctx context.Context) string {
	if t.endpoint.Vendor != "gemini" || !t.browsing {
		return ""
	}
	reply, err := t.box.Browser().With(api.BrowserSettings{Timeout: api.Duration(5 * time.Second)}).Do(ctx, api.BrowserAction{Type: api.BrowserURL})
	if err != nil || reply.Results[0].Tab == nil {
		return ""
	}
	return reply.Results[0].Tab.URL
}

// openBrowser gives a screen that has nothing on it something to start from.
func (t *Task) openBrowser(ctx context.Context, url string) error {
	reply, err := t.box.Desktop().Do(ctx, api.DesktopAction{Type: api.DesktopWindows})
	if err != nil {
		return err
	}
	windows := reply.Results[0].Windows
	if len(windows) > 0 && url == "" {
		t.browsing = slices.ContainsFunc(windows, func(w api.Window) bool { return strings.Contains(strings.ToLower(w.Class), "chrom") })
		return nil
	}
	err = t.box.Browser().Open(ctx, cmp.Or(url, "about:blank"))
	if t.browsing = err == nil; errors.Is(err, api.Unsupported) && url == "" { // the image has none
		return nil
	}
	return err
}
