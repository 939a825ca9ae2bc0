// Command form fills in a web form as a person would, with the mouse and the
// keyboard of a sandbox's desktop, and checks what the server got. It saves the
// screen as form.png. With a daemon running ("fumehood ls" starts one):
//
//	go run ./examples/form
package main

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

//go:embed form.html
var page string

const name, address = "Zoë Müller", "東京都千代田区 1-1 🏯"

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	got := make(chan url.Values, 1)
	server := httptest.NewServer(formHandler(got))
	defer server.Close()
	site := strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "form.test", 1)

	fumehood, err := client.FromEnv()
	if err != nil {
		return err
	}
	// The sandbox can reach this server and nothing else.
	rules := api.NetworkRules{Allow: []string{site}, AddHosts: map[string]string{"form.test": "127.0.0.1"}}
	created, err := fumehood.Create(ctx, api.Spec{Desktop: true, NetworkRules: rules})
	if err != nil {
		return err
	}
	box := fumehood.Box(created.ID)
	defer box.Remove(ctx) //nolint:errcheck // 'fumehood ls' would show it

	if err := box.Browser().Open(ctx, "http://"+site); err != nil {
		return err
	}
	if err := fillIn(ctx, box.Desktop()); err != nil {
		return err
	}
	form := <-got
	if form.Get("name") != name || form.Get("address") != address {
		return fmt.Errorf("the server got %q", form)
	}
	fmt.Printf("The server got %s, %s\n", form.Get("name"), form.Get("address"))
	return nil
}

func fillIn(ctx context.Context, desktop client.Desktop) error {
	look, err := desktop.Do(ctx,
		api.DesktopAction{Type: api.DesktopWaitForText, Text: "Send"},
		api.DesktopAction{Type: api.DesktopTree, Shot: api.Shot{Format: api.FormatJSON}})
	if err != nil {
		return err
	}
	refs := map[string]string{}
	for _, element := range look.Results[1].Elements {
		refs[element.Role+" "+strings.TrimSpace(element.Name)] = element.Ref
	}
	// All of this is one round trip.
	done, err := desktop.Do(ctx,
		api.DesktopAction{Type: api.DesktopClick, Ref: refs["textbox Name"]},
		api.DesktopAction{Type: api.DesktopType, Text: name + "\t" + address},
		api.DesktopAction{Type: api.DesktopSettle},
		api.DesktopAction{Type: api.DesktopScreenshot},
		api.DesktopAction{Type: api.DesktopClick, Ref: refs["button Send"]},
		api.DesktopAction{Type: api.DesktopWaitForText, Text: "Thank you"})
	if err != nil {
		return err
	}
	return os.WriteFile("form.png", done.Results[3].Picture.Data, 0o644)
}

func formHandler(got chan<- url.Values) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.ParseForm() == nil {
			got <- r.PostForm
			_, _ = io.WriteString(w, "Thank you")
			return
		}
		_, _ = io.WriteString(w, page)
	}
}
