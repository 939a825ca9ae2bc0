package trajectory

import (
	"bytes"
	"errors"
	"image"
	"image/png"
	"io"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
)

// loadBlank has a picture of 200x100 for any id but these.
func loadBlank(id string) ([]byte, error) {
	switch id {
	case "dropped":
		return nil, api.Errorf(api.NotFound, "no such frame")
	case "unreachable":
		return nil, api.Errorf(api.Unavailable, "no daemon")
	case "forged":
		return []byte(`<svg onload="alert(1)"/>`), nil
	}
	var data bytes.Buffer
	err := png.Encode(&data, image.NewGray(image.Rect(0, 0, 200, 100)))
	return data.Bytes(), err
}

// page is a trajectory's, as a browser parses it.
type page struct{ *html.Node }

func render(t *testing.T, story Trajectory) page {
	t.Helper()
	var text bytes.Buffer
	story.Load = loadBlank
	if err := story.WriteHTML(&text); err != nil {
		t.Fatal(err)
	}
	root, err := html.Parse(&text)
	if err != nil {
		t.Fatal(err)
	}
	return page{root}
}

// values returns an attribute of each element that has it.
func (p page) values(element, attribute string) (values []string) {
	for node := range p.Descendants() {
		for _, a := range node.Attr {
			if node.Data == element && a.Key == attribute {
				values = append(values, a.Val)
			}
		}
	}
	return values
}

func (p page) nodes(kind html.NodeType) (data []string) {
	for node := range p.Descendants() {
		if node.Type == kind {
			data = append(data, node.Data)
		}
	}
	return data
}

func (p page) says(t *testing.T, phrases ...string) {
	t.Helper()
	text := strings.Join(p.nodes(html.TextNode), "")
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("the page does not say %q", phrase)
		}
	}
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAllTextStaysText(t *testing.T) {
	with := func(text string) page {
		return render(t, Trajectory{Title: text, Facts: [][2]string{{text, text}}, Entries: []Entry{
			{Kind: Reply, Text: text, Thought: text},
			{Kind: Step, Step: 1, Tool: text, Input: jsonOf(t, map[string]string{text: text, "other": text}), Text: text, Snapshot: text, Picture: text},
			{
				Kind: Step, Step: 2, Desktop: []api.DesktopAction{{Type: api.DesktopVerb(text), Text: text}}, Browser: []api.BrowserAction{{URL: text}},
				Denials: []api.Denial{{Kind: api.DenialKind(text), Target: text, Rule: text, Hint: text}},
				Changes: []api.Change{{Path: text, Change: api.ChangeKind(text)}}, Requests: []api.NetworkEvent{{Kind: api.Request, URL: text}},
			},
		}})
	}
	const markup = `"></title></pre><script>alert(1)</script><img src=//x.test>`
	hostile := with(markup + "\u202e\x1b\xff")
	same(t, hostile.nodes(html.ElementNode), with("plain").nodes(html.ElementNode)...)
	hostile.says(t, markup+`\u202e\x1b`+"\ufffd")
	if policy := hostile.values("meta", "content")[0]; !strings.HasPrefix(policy, "default-src 'none'; img-src data:; style-src 'sha256-") {
		t.Errorf("the policy is %q", policy)
	}
}

func TestMarksAreOnTheLastWholeScreen(t *testing.T) {
	click := []api.DesktopAction{{Type: api.DesktopClick, X: new(100), Y: new(60)}}
	p := render(t, Trajectory{Entries: []Entry{
		{Kind: Step, Desktop: click, Picture: "first"}, // with no screen to mark
		{Kind: Step, Picture: "zoomed", Detail: true},
		{Kind: Step, Desktop: click, View: api.Resolution{Width: 400, Height: 200}, Picture: "second"},
		{Kind: Step, Desktop: []api.DesktopAction{{Type: api.DesktopDrag, Path: []api.Point{{X: 1, Y: 2}, {X: 30, Y: 40}}}}, Picture: "first"},
		{Kind: Step, Desktop: []api.DesktopAction{{Type: api.DesktopMoveWindow, X: new(5), Y: new(5)}}},
	}})
	same(t, p.values("image", "id"), "p0", "p1", "p2")
	same(t, p.values("use", "href"), "#p0", "#p1", "#p0", "#p2", "#p2", "#p0")
	same(t, p.values("circle", "cx"), "50", "30")
	same(t, p.values("circle", "cy"), "30", "40")
	same(t, p.values("polyline", "points"), "1,2 30,40")
}

func TestAPageTellsOfEverything(t *testing.T) {
	render(t, Trajectory{Entries: []Entry{
		{Kind: Reply, Usage: &model.Usage{Input: 120, CacheRead: 900, Output: 7}, Cost: new(0.0123), DurationMS: 1500},
		{Kind: Step, Tool: "write_file", Input: `{"path":"a","content":"one\ntwo","mode":420}`, Picture: "dropped"},
		{Kind: Step, Picture: "forged", Requests: []api.NetworkEvent{{Kind: api.Request, Method: "GET", URL: "http://a.test/", Status: 200, Verdict: api.Mock}}},
	}}).says(t, "120 tokens in, 900 from the cache, 7 out", "$0.0123", "1.5 s", "one\ntwo", "mode420", "no longer kept", "not a picture", "GET http://a.test/ → 200 (mock)")
	render(t, Trajectory{}).says(t, "Nothing has happened")
}

func TestPicturesAreStreamed(t *testing.T) {
	var out bytes.Buffer
	story := Trajectory{Entries: []Entry{{Picture: "first", Text: strings.Repeat("long ", 2000)}, {Picture: "unreachable"}}, Load: loadBlank}
	if err := story.WriteHTML(&out); !errors.Is(err, api.Unavailable) || !strings.Contains(out.String(), "data:image/png") {
		t.Errorf("got %v after %d bytes; want the first picture, and then the second's error", err, out.Len())
	}
	reader, writer := io.Pipe()
	reader.Close()
	if err := story.WriteHTML(writer); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v with no reader", err)
	}
}
