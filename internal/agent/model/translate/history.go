package translate

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"math"
	"slices"
	"sync"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
)

// Fit returns the largest size in a screen's shape that is within the screen, and
// within limit either way up.
func Fit(screen, limit api.Resolution) api.Resolution {
	if screen.Height > screen.Width {
		limit.Width, limit.Height = limit.Height, limit.Width
	}
	scale := min(1, float64(limit.Width)/float64(screen.Width), float64(limit.Height)/float64(screen.Height))
	side := func(length int) int { return max(1, int(math.Round(float64(length)*scale))) }
	return api.Resolution{Width: side(screen.Width), Height: side(screen.Height)}
}

// Round is a reply and all that the model is told before its next, so that the
// two sides take turns, as vendors want. The first has no reply.
type Round struct {
	Reply            *model.Reply
	Results, Prompts []*Part
}

// Part is a prompt or a result.
type Part struct {
	model.Result
	Call  model.Call // of a result
	Image *Image     // if its picture is one of those to send
}

// Words returns a part's text, which is never empty.
func (p *Part) Words() string { return cmp.Or(p.Text, "Done.") }

// Caption goes before a result's picture where that is sent apart from it.
func (p *Part) Caption() string { return "The screen after " + p.Call.Name + ":" }

// Unanswered reports whether a call's safety question never reached a person, as
// when the call was skipped. Vendors refuse a history with an open question, and
// only a person may acknowledge one, so it has to be taken out.
func (p *Part) Unanswered() bool { return p.Call.Confirm != "" && !p.Approved }

// Image is a picture as it is sent.
type Image struct {
	MediaType string
	Data      []byte
}

// Base64 returns its data as text.
func (i *Image) Base64() string { return base64.StdEncoding.EncodeToString(i.Data) }

// URL returns a data URL.
func (i *Image) URL() string { return "data:" + i.MediaType + ";base64," + i.Base64() }

// Blank stands in where a vendor insists on a screenshot that is no longer sent.
var Blank = sync.OnceValue(func() *Image {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, 32, 32))) // a buffer takes anything
	return &Image{"image/png", data.Bytes()}
})

// Pictures says which of a history's are sent.
type Pictures struct {
	// Latest are kept. Older ones go Batch at a time, since each such change to the
	// history ends what a vendor has cached of it.
	Latest, Batch int
	// Bytes bounds them all, before Base64. The last is sent whatever its size.
	Bytes int
	// LargestPNG is the size past which one becomes a JPEG, or zero for none.
	LargestPNG int
}

// Rounds returns a request's history, with the pictures to send.
func Rounds(request *model.Request, rules Pictures) ([]Round, error) {
	rounds := []Round{{}}
	var pictured []*Part
	add := func(to *[]*Part, part *Part) {
		if *to = append(*to, part); part.Picture != nil {
			pictured = append(pictured, part)
		}
	}
	for _, turn := range request.Turns {
		if turn.Reply != nil {
			rounds = append(rounds, Round{Reply: turn.Reply})
		}
		round := &rounds[len(rounds)-1]
		for i, result := range turn.Results {
			add(&round.Results, &Part{Result: result, Call: turn.Reply.Calls[i]})
		}
		if turn.Prompt != nil {
			add(&round.Prompts, &Part{Result: model.Result{Text: turn.Prompt.Text, Picture: turn.Prompt.Picture}})
		}
	}
	return rounds, rules.attach(pictured, request.Load)
}

func (p Pictures) attach(parts []*Part, load func(*model.Picture) ([]byte, error)) error {
	dropped := max(0, len(parts)-p.Latest)
	parts = parts[dropped-dropped%max(1, p.Batch):]
	total := 0
	for i, part := range slices.Backward(parts) {
		data, err := load(part.Picture)
		sent := &Image{"image/png", data}
		if err == nil && p.LargestPNG > 0 && len(data) > p.LargestPNG {
			sent, err = toJPEG(data)
		}
		if err != nil {
			return fmt.Errorf("read a screenshot: %w", err)
		}
		if total += len(sent.Data); total > p.Bytes && i < len(parts)-1 {
			break
		}
		part.Image = sent
	}
	return nil
}

func toJPEG(data []byte) (*Image, error) {
	// The sandbox made it, and a small file can stand for a huge picture.
	if size, err := png.DecodeConfig(bytes.NewReader(data)); err == nil && max(size.Width, size.Height) > api.MaxScreenSide {
		return nil, fmt.Errorf("it is of %dx%d pixels", size.Width, size.Height)
	}
	picture, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	var smaller bytes.Buffer
	err = jpeg.Encode(&smaller, picture, &jpeg.Options{Quality: 80})
	return &Image{"image/jpeg", smaller.Bytes()}, err
}
