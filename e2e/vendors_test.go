package e2e

import (
	"io"
	"net/http"
	"sync"
	"testing"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent"
	"github.com/fumehood/fumehood/internal/agent/model/modeltest"
)

// orderForm is four columns, so a click that is scaled wrongly lands in another.
const orderForm = `<!doctype html><meta charset="utf-8"><title>Order</title>
<style>form { position: fixed; inset: 0; display: grid; grid-template-columns: repeat(4, 25%) } form > * { width: 100%; height: 100%; margin: 0 }</style>
<form method="post" autocomplete="off"><input name="who" value="Nobody"><input name="town"><input type="checkbox" name="gift"><button>Send</button></form>`

const (
	whoColumn = iota
	townColumn
	giftColumn
	sendColumn
)

// column returns the middle of one, on a screen of that size.
func column(index int, screen api.Resolution) (x, y int) {
	return screen.Width * (2*index + 1) / 8, screen.Height / 2
}

// formFiller is a model, and how it fills the form in its vendor's words. Its last
// call sends the form.
type formFiller struct {
	model string
	serve func(testing.TB, modeltest.Handler) *modeltest.Server
	calls func(url string, view api.Resolution) []modeltest.Call
}

func act(name string, args modeltest.Args) modeltest.Call {
	return modeltest.Call{Name: name, Args: args}
}

func actAt(name string, index int, screen api.Resolution) modeltest.Call {
	x, y := column(index, screen)
	return act(name, modeltest.Args{"x": x, "y": y})
}

var geminiGrid = api.Resolution{Width: 1000, Height: 1000}

func geminiFills(url string, _ api.Resolution) []modeltest.Call {
	return []modeltest.Call{
		act("navigate", modeltest.Args{"url": url}), actAt("triple_click", whoColumn, geminiGrid), act("type", modeltest.Args{"text": "Zoë"}),
		act("press_key", modeltest.Args{"key": "Tab"}), act("type", modeltest.Args{"text": "Oslo"}),
		actAt("click", giftColumn, geminiGrid), actAt("click", sendColumn, geminiGrid),
	}
}

func legacyGeminiFills(url string, _ api.Resolution) []modeltest.Call {
	who, town := actAt("type_text_at", whoColumn, geminiGrid), actAt("type_text_at", townColumn, geminiGrid)
	who.Args["text"], town.Args["text"] = "Zoë", "Oslo"
	return []modeltest.Call{
		act("open_web_browser", nil), act("navigate", modeltest.Args{"url": url}), who, town,
		actAt("click_at", giftColumn, geminiGrid), actAt("click_at", sendColumn, geminiGrid),
	}
}

func claudeFills(url string, view api.Resolution) []modeltest.Call {
	click := func(name string, index int) modeltest.Call {
		x, y := column(index, view)
		return act(name, modeltest.Args{"coordinate": []int{x, y}})
	}
	return []modeltest.Call{
		act("open_url", modeltest.Args{"url": url}), click("triple_click", whoColumn), act("type", modeltest.Args{"text": "Zoë\tOslo"}),
		act("zoom", modeltest.Args{"region": []int{0, 0, view.Width, view.Height}}), click("left_click", giftColumn), click("left_click", sendColumn),
	}
}

func previewFills(url string, view api.Resolution) []modeltest.Call {
	return []modeltest.Call{
		act("open_url", modeltest.Args{"url": url}), actAt("click", whoColumn, view), act("keypress", modeltest.Args{"keys": []string{"CTRL", "A"}}),
		act("type", modeltest.Args{"text": "Zoë\tOslo"}), actAt("click", giftColumn, view), actAt("click", sendColumn, view),
	}
}

// openAIFills has the preview's actions in one batch.
func openAIFills(url string, view api.Resolution) []modeltest.Call {
	calls := previewFills(url, view)
	var batch []modeltest.Args
	for _, call := range calls[1 : len(calls)-1] {
		call.Args["type"] = call.Name
		batch = append(batch, call.Args)
	}
	return []modeltest.Call{calls[0], act("computer", modeltest.Args{"actions": batch}), calls[len(calls)-1]}
}

func compatibleFills(url string, view api.Resolution) []modeltest.Call {
	calls := previewFills(url, view)
	calls[2] = act("key", modeltest.Args{"keys": "ctrl+a"})
	return calls
}

var (
	geminiFiller = formFiller{"gemini-3.8-flash", modeltest.Gemini, geminiFills}
	openAIFiller = formFiller{"gpt-5.4", modeltest.OpenAI, openAIFills}
)

// formTrial is a sandbox with a screen that is larger than any model's view, and the form's server.
type formTrial struct {
	box
	site   *mock
	orders chan string
}

func newFormTrial(t *testing.T) formTrial {
	t.Parallel()
	desktops <- struct{}{}
	t.Cleanup(func() { <-desktops })
	s := formTrial{orders: make(chan string, 100)}
	s.site = httpMock(t, "shop.test", func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			_, _ = io.WriteString(w, orderForm)
			return
		}
		order, _ := io.ReadAll(r.Body)
		s.orders <- string(order)
		_, _ = io.WriteString(w, "Thank you.")
	})
	s.box = ownDaemon(t).createDesktop(s.site.allowed("--resolution", "2560x1440")...)
	return s
}

// begin runs a task whose model makes one call a turn, and asks question, if any, about the last.
func (s formTrial) begin(t *testing.T, f formFiller, question string) (_ *call, latest func() *modeltest.Request) {
	var mu sync.Mutex
	var last *modeltest.Request
	server := f.serve(t, func(r *modeltest.Request) modeltest.Reply {
		mu.Lock()
		defer mu.Unlock()
		last = r
		calls := f.calls(s.site.url("/"), r.Pictures[len(r.Pictures)-1])
		if calls[len(calls)-1].Confirm = question; r.Replies >= len(calls) {
			return modeltest.Say("Ordered.")
		}
		return modeltest.Reply{Calls: calls[r.Replies : r.Replies+1]}
	})
	s.t = t
	// Of two keys for Gemini, this one would count.
	run := s.with(append(server.Env(), "GOOGLE_API_KEY=")...).start(words("agent run --json --settle 50ms --sandbox "+s.id+" --model "+f.model, "Order a gift.")...)
	return run, func() *modeltest.Request {
		mu.Lock()
		defer mu.Unlock()
		return last
	}
}

func (s formTrial) getsTheOrder(t *testing.T, run *call) {
	t.Helper()
	got := run.wait()
	if got.Code != 0 {
		t.Fatalf("%+v", got)
	}
	equal(t, decode[agent.Summary](t, got.Stdout).Answer, "Ordered.")
	eventually(t, "the form is sent", func() bool { return len(s.orders) > 0 })
	equal(t, <-s.orders, "who=Zo%C3%AB&town=Oslo&gift=on")
}

func TestEachVendorsSDKFillsAFormAsRoot(t *testing.T) {
	s := newFormTrial(t)
	for _, f := range []formFiller{
		geminiFiller,
		{"gemini-2.5-computer-use-preview-10-2025", modeltest.Gemini, legacyGeminiFills},
		{"claude-sonnet-5-6", modeltest.Claude, claudeFills},
		{"claude-sonnet-4-6", modeltest.Claude, claudeFills},
		openAIFiller,
		{"computer-use-preview", modeltest.OpenAI, previewFills},
		{"local", modeltest.Compatible, compatibleFills},
	} {
		t.Run(f.model, func(t *testing.T) {
			run, latest := s.begin(t, f, "")
			s.getsTheOrder(t, run)
			for _, result := range latest().Results {
				if result.Failed {
					t.Errorf("%s failed: %s", result.Name, result.Text)
				}
			}
		})
	}
}

func TestAVendorsQuestionWaitsForAPersonAsRoot(t *testing.T) {
	s := newFormTrial(t)
	const question = "This places an order."
	for _, f := range []formFiller{geminiFiller, openAIFiller} {
		t.Run(f.model, func(t *testing.T) {
			s := s
			s.t = t
			run, latest := s.begin(t, f, question)
			asked := s.awaitQuestion()
			mentions(t, s.ok("approvals"), asked.ID)
			mentions(t, s.ok("approvals", asked.ID), question)
			before := latest()
			s.ok("deny", asked.ID, "--reason", "too dear")
			denied := decode[agent.Summary](t, run.wait().Stdout)
			equal(t, denied.State, agent.Stopped)
			mentions(t, denied.Reason, "too dear")
			equal(t, latest() == before, true)

			resumed := s.prepare("agent", "resume", "--json", denied.Name)
			resumed.Env = run.Env
			resumed.begin()
			asked = s.awaitQuestion()
			mentions(t, s.browser("text"), "Send")
			equal(t, len(s.orders), 0)
			s.ok("approve", asked.ID)
			s.getsTheOrder(t, resumed)
			equal(t, latest().Last().Acknowledged, true)
		})
	}
}
