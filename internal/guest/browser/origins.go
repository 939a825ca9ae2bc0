package browser

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/browser/devtools"
)

const keptOrigins = 1000

// origins are those that may have local storage. The protocol cannot list them.
type origins struct {
	mu   sync.Mutex
	seen []string // the latest last
}

func isWebOrigin(origin string) bool {
	return strings.HasPrefix(origin, "http://") || strings.HasPrefix(origin, "https://")
}

func (o *origins) add(origin string) {
	if !isWebOrigin(origin) {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.seen = slices.DeleteFunc(o.seen, func(other string) bool { return other == origin })
	o.seen = append(o.seen[max(0, len(o.seen)+1-keptOrigins):], origin)
}

func (o *origins) list() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Sorted(slices.Values(o.seen))
}

// visit calls use with an empty page of each origin, since only a page can reach
// local storage. No tab shows it, and we answer its requests ourselves.
func (in *instance) visit(ctx context.Context, origins []string, use func(index int, page node) error) error {
	if len(origins) == 0 {
		return nil
	}
	var made struct{ TargetID, SessionID string }
	// Even if ctx ends meanwhile, we must learn what there is to close.
	creating, cancel := context.WithTimeout(context.WithoutCancel(ctx), quitTimeout)
	defer cancel()
	if err := in.root.Call(creating, "Target.createTarget", params{"url": blankPage, "hidden": true, "background": true}, &made); err != nil {
		return err
	}
	defer in.root.Post("Target.closeTarget", params{"targetId": made.TargetID})
	if err := in.root.Call(ctx, "Target.attachToTarget", params{"targetId": made.TargetID, "flatten": true}, &made); err != nil {
		return err
	}
	page := node{frame: &frame{session: devtools.Session{Conn: in.root.Conn, ID: made.SessionID}, id: made.TargetID}}
	if err := cutOff(ctx, page.session); err != nil {
		return err
	}
	for i, origin := range origins {
		var reply struct{ ErrorText string }
		if err := page.session.Call(ctx, "Page.navigate", params{"url": origin + "/"}, &reply); err != nil {
			return err
		}
		if reply.ErrorText != "" {
			return api.Errorf(api.PageFailed, "cannot reach the storage of %.200s: %s", origin, reply.ErrorText)
		}
		if err := persist(ctx, func() error { return page.ask(ctx, nil, "arrived", origin) }); err != nil {
			return err
		}
		if err := use(i, page); err != nil {
			return err
		}
	}
	return nil
}

// cutOff gives each request of a page an empty answer.
func cutOff(ctx context.Context, page devtools.Session) error {
	page.Listen(func(event devtools.Message) {
		if event.Method != "Fetch.requestPaused" {
			return
		}
		handle(event, func(e struct{ RequestID string }) {
			go page.Post("Fetch.fulfillRequest", params{
				"requestId": e.RequestID, "responseCode": http.StatusOK, "body": "",
				"responseHeaders": []params{{"name": "Content-Type", "value": "text/html"}},
			})
		})
	})
	page.Post("Network.enable", nil)
	page.Post("Network.setBypassServiceWorker", params{"bypass": true})
	return page.Call(ctx, "Fetch.enable", nil, nil)
}
