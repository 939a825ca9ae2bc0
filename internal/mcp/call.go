package mcp

import (
	"bytes"
	"cmp"
	"context"
	"image"
	_ "image/gif" // the formats that every vendor's models take
	_ "image/jpeg"
	_ "image/png"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
	"github.com/fumehood/fumehood/internal/agent/tool"
)

// A picture that a vendor refuses stays in the client's history, and fails every later request.
const (
	mostPictures   = 8
	largestPicture = 3_750_000 // bytes, which are 5 MB in base64
	longestSide    = 8000
)

// call is one use of a tool, with its result so far.
type call struct {
	info api.Sandbox
	box  client.Box
	kit  tool.Kit

	text     string
	pictures []sdk.Content
	denials  []api.Denial
	failed   bool
}

// serve makes any failure a result, which the model gets to read.
func (s *Server) serve(ctx context.Context, request *sdk.CallToolRequest, handle func(context.Context, *call) error) *sdk.CallToolResult {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	// A sandbox is worth finishing for the next call, even if this one is cancelled.
	info, news, err := s.sandbox.ready(s.life)
	c := &call{info: info, box: s.daemon.Box(info.ID), text: news}
	if err = cmp.Or(err, ctx.Err()); err == nil {
		c.kit = tool.Kit{Box: c.box, MaxFile: s.config.MaxFile, MaxOutput: int(s.config.MaxOutput), KillAbandoned: true}
		stop := s.reportWaiting(ctx, request, info.ID)
		err = handle(ctx, c)
		stop()
	}
	if c.failed = c.failed || err != nil; err != nil {
		c.say(tool.Cut(tool.Explain(err), int(s.config.MaxOutput)))
	}
	if len(c.denials) > 0 {
		c.say(tool.WithDenials("", c.denials))
	}
	text := &sdk.TextContent{Text: cmp.Or(c.text, "[No output.]")}
	return &sdk.CallToolResult{Content: append([]sdk.Content{text}, c.pictures...), IsError: c.failed}
}

// say adds text, which its caller has bounded.
func (c *call) say(text string) {
	if c.text != "" && text != "" {
		c.text += "\n"
	}
	c.text += text
}

// sayLines adds the start and the end of text that may be long.
func (c *call) sayLines(lines ...string) { c.say(tool.Cut(tool.Lines(lines...), c.kit.MaxOutput)) }

func (c *call) relay(output tool.Output, err error) error {
	c.say(output.Text)
	c.failed = output.Failed
	return err
}

// show adds a picture, and returns its size.
func (c *call) show(data []byte) (api.Resolution, error) {
	picture, format, err := image.DecodeConfig(bytes.NewReader(data))
	size := api.Resolution{Width: picture.Width, Height: picture.Height}
	switch {
	case err != nil:
		return size, api.Errorf(api.Invalid, "the picture is not a PNG, a JPEG or a GIF")
	case len(data) > largestPicture || max(size.Width, size.Height) > longestSide:
		return size, api.Errorf(api.TooLarge, "the picture of %s pixels and %d bytes is too large to show", size, len(data)).
			WithHint("make one of at most %d pixels a side and %d bytes", longestSide, largestPicture)
	case len(c.pictures) == mostPictures:
		return size, api.Errorf(api.TooLarge, "one call shows at most %d pictures", mostPictures)
	}
	c.pictures = append(c.pictures, &sdk.ImageContent{Data: data, MIMEType: "image/" + format})
	return size, nil
}
