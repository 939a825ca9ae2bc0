package mcp

import (
	"context"
	"fmt"
	"net/http"

	"github.com/fumehood/fumehood/api"
)

type browserArgs struct {
	Action   api.BrowserVerb `json:"action"`
	URL      string          `json:"url,omitempty" jsonschema:"For open."`
	NewTab   bool            `json:"new_tab,omitempty" jsonschema:"For open."`
	Ref      string          `json:"ref,omitempty" jsonschema:"For click, fill, upload, and optionally press and text: an element of the tree, such as p12."`
	Selector string          `json:"selector,omitempty" jsonschema:"CSS, in place of a ref."`
	Text     string          `json:"text,omitempty" jsonschema:"For fill: the new value, an option of a select, or true or false for a checkbox. For wait_for_text: what to wait for."`
	Keys     string          `json:"keys,omitempty" jsonschema:"For press: a chord such as Enter or ctrl+a."`
	Script   string          `json:"script,omitempty" jsonschema:"For eval: JavaScript, whose value you get as JSON. It may await."`
	Files    []string        `json:"files,omitempty" jsonschema:"For upload: paths in the sandbox."`
	Tab      string          `json:"tab,omitempty" jsonschema:"For switch_tab and close_tab: an id such as t2."`
	From     int             `json:"from_line,omitempty" jsonschema:"For tree and text: the first line to show. Use them to read on in a long page."`
}

func (browserArgs) actions() []any {
	return []any{
		"open", "back", "forward", "reload", "tree", "text", "screenshot", "click", "fill", "press", "upload",
		"wait_for_text", "eval", "tabs", "switch_tab", "close_tab", "downloads",
	}
}

func (c *call) browser(ctx context.Context, a browserArgs) error {
	actions := []api.BrowserAction{{
		Type: a.Action, URL: a.URL, NewTab: a.NewTab, Ref: a.Ref, Selector: a.Selector, Text: a.Text, Keys: a.Keys, Script: a.Script, Files: a.Files, Tab: a.Tab,
	}}
	switch a.Action {
	case api.BrowserTree, api.BrowserText, api.BrowserScreenshot, api.BrowserEval, api.BrowserTabs, api.BrowserDownloads:
	default:
		actions = append(actions, api.BrowserAction{Type: api.BrowserTree})
	}
	reply, err := c.box.Browser().Do(ctx, actions...)
	if err != nil {
		return err
	}
	c.denials = reply.Denials
	c.sayLines(aboutPage(reply.Results)...)

	last := reply.Results[len(actions)-1]
	switch verb := actions[len(actions)-1].Type; {
	case verb == api.BrowserTree || verb == api.BrowserText:
		c.sayPage(string(verb), last.Text, a.From, last.Partial)
	case last.Picture != nil:
		_, err = c.show(last.Picture.Data)
	default:
		c.sayLines(findings(last)...)
	}
	return err
}

// aboutPage says where actions have led, and what happened on the way.
func aboutPage(results []api.BrowserResult) (lines []string) {
	if tab := results[len(results)-1].Tab; tab != nil {
		lines = append(lines, "["+tabLine(*tab)+"]")
	}
	for _, result := range results {
		if result.Status >= http.StatusBadRequest {
			lines = append(lines, fmt.Sprintf("[The page has the status %d.]", result.Status))
		}
		for _, dialog := range result.Dialogs {
			lines = append(lines, fmt.Sprintf("[A dialog was accepted: %.500q]", dialog))
		}
	}
	return lines
}

func findings(result api.BrowserResult) []string {
	lines := []string{string(result.Value)}
	for _, tab := range result.Tabs {
		lines = append(lines, tabLine(tab))
	}
	for _, download := range result.Downloads {
		lines = append(lines, fmt.Sprintf("%s: %s (%d bytes) from %.500s", download.State, download.Path, download.Size, download.URL))
	}
	return lines
}

func tabLine(tab api.Tab) string {
	line := fmt.Sprintf("Tab %s: %.200q at %.500s", tab.ID, tab.Title, tab.URL)
	if tab.Current {
		line += " (current)"
	}
	return line
}
