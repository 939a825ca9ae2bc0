package cli

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (a *app) browserCommand() *cobra.Command {
	return a.boxFirst(&cobra.Command{
		Use:   "browser BOX VERB",
		Short: "Drive a sandbox's browser",
		Long: `Drive Chromium in a sandbox. It starts at its first use, on the desktop if there
is one, and reaches only what the sandbox may.

An ELEMENT is a reference from 'tree', such as p12, or else a CSS selector.`,
		Example: `  fumehood create --name web --allow example.com
  fumehood browser web open https://example.com
  fumehood browser web tree
  fumehood browser web click p3
  fumehood browser web eval document.title`,
	}, func(box func() (client.Box, error)) []*cobra.Command {
		b := &browserVerbs{app: a, box: box}
		return slices.Concat(b.tabVerbs(), b.pageVerbs(), b.fileVerbs(), []*cobra.Command{b.batchVerb(), b.attachVerb()})
	})
}

// addBrowserFlags adds the browser's settings, each with a prefix.
func addBrowserFlags(flags *pflag.FlagSet, prefix string, settings *api.BrowserSettings) {
	flags.Var(timeLimit(&settings.Timeout), prefix+"timeout", "for a browser action, and each try of a page load (default 30s)")
	flags.Var(parsed{"N", func(text string) error {
		retries, err := parseCount(text)
		settings.Retries = &retries
		return err
	}}, prefix+"retries", "further tries of a page that did not load (default 3)")
	flags.Var(timeLimit(&settings.Backoff), prefix+"backoff", "the wait before the first, which then doubles (default 1s)")
	flags.Var(timeLimit(&settings.MaxBackoff), prefix+"max-backoff", "the longest such wait (default 8s)")
}

// browserVerbs builds commands of which one runs, so their flags share one action.
type browserVerbs struct {
	*app
	box func() (client.Box, error)

	action   api.BrowserAction
	settings api.BrowserSettings
	output   string
}

// browserVerb is like [desktopVerb].
type browserVerb struct {
	use, short  string
	kind        api.BrowserVerb
	least, most int
	read        func(args []string) error
	show        func(api.BrowserResult) error
}

func (b *browserVerbs) command(verb browserVerb, flags ...func(*cobra.Command)) *cobra.Command {
	cmd := &cobra.Command{Use: verb.use, Short: verb.short, Args: takes(verb.least, verb.most)}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if b.action.Type = verb.kind; verb.read != nil {
			if err := verb.read(unshielded(args)); err != nil {
				return err
			}
		}
		reply, err := b.send(cmd.Context(), b.action)
		switch {
		case err != nil:
			return err
		case verb.show != nil:
			return verb.show(reply.Results[0])
		}
		return b.print(struct {
			api.Acted
			api.BrowserResult
		}{reply.Acted, reply.Results[0]}, nil)
	}
	for _, add := range flags {
		add(cmd)
	}
	addBrowserFlags(cmd.Flags(), "", &b.settings)
	return cmd
}

func (b *browserVerbs) send(ctx context.Context, actions ...api.BrowserAction) (reply api.BrowserReply, err error) {
	box, err := b.box()
	if err == nil {
		reply, err = box.Browser().With(b.settings).Do(ctx, actions...)
	}
	if err == nil && len(reply.Results) != len(actions) {
		err = api.Errorf(api.Internal, "the daemon sent %d results for %d actions", len(reply.Results), len(actions))
	}
	b.reportDenials(reply.Denials)
	for _, result := range reply.Results {
		for _, dialog := range result.Dialogs {
			b.notef("accepted a dialog: %s", dialog)
		}
		if result.Status >= http.StatusBadRequest {
			b.notef("warning: the page has the status %d", result.Status)
		}
	}
	return reply, err
}

func (b *browserVerbs) inTab(cmd *cobra.Command) {
	cmd.Flags().StringVar(&b.action.Tab, "tab", "", "act on this `TAB` and not the current one")
}

func (b *browserVerbs) tabVerbs() []*cobra.Command {
	tab := func(args []string) error {
		b.action.Tab = strings.Join(args, "")
		return nil
	}
	return []*cobra.Command{
		b.command(browserVerb{use: "open URL", short: "Load a page", kind: api.BrowserOpen, least: 1, most: 1,
			read: func(args []string) error { b.action.URL = args[0]; return nil },
		}, b.inTab, func(cmd *cobra.Command) { cmd.Flags().BoolVar(&b.action.NewTab, "new-tab", false, "in a new tab") }),
		b.command(browserVerb{use: "back", short: "Go to the page before", kind: api.BrowserBack}, b.inTab),
		b.command(browserVerb{use: "forward", short: "Go to the page after", kind: api.BrowserForward}, b.inTab),
		b.command(browserVerb{use: "reload", short: "Load the page again", kind: api.BrowserReload}, b.inTab),
		b.command(browserVerb{use: "url", short: "Print the page's URL", kind: api.BrowserURL,
			show: func(r api.BrowserResult) error { return b.printLine(r.Tab, cmp.Or(r.Tab, new(api.Tab)).URL) },
		}, b.inTab),
		b.command(browserVerb{use: "tabs", short: "List the tabs", kind: api.BrowserTabs, show: b.printTabs}),
		b.command(browserVerb{use: "switch-tab TAB", short: "Make a tab the current one", kind: api.BrowserSwitchTab, least: 1, most: 1, read: tab}),
		b.command(browserVerb{use: "close-tab [TAB]", short: "Close a tab", kind: api.BrowserCloseTab, most: 1, read: tab}),
		b.command(browserVerb{use: "quit", short: "End the browser", kind: api.BrowserQuit}),
	}
}

func (b *browserVerbs) printTabs(r api.BrowserResult) error {
	return printList(b.app, r.Tabs, []string{"TAB", "URL", "TITLE"}, func(tab api.Tab) []string {
		if tab.Current {
			tab.ID += " *"
		}
		return []string{tab.ID, clipped(tab.URL), clipped(tab.Title)}
	})
}

func (b *browserVerbs) batchVerb() *cobra.Command {
	return &cobra.Command{
		Use: "batch [FILE]", Short: "Carry out a JSON list of actions as one step, and print the results", Args: takes(0, 1),
		Example: `  echo '[{"type":"open","url":"example.com"},{"type":"text"}]' | fumehood browser web batch`,
		RunE: func(cmd *cobra.Command, args []string) error {
			var batch api.BrowserBatch
			if err := readBatch(b.app, args, &batch, &batch.Actions); err != nil {
				return err
			}
			b.settings = batch.BrowserSettings
			reply, err := b.send(cmd.Context(), batch.Actions...)
			if err != nil {
				return err
			}
			return b.printJSON(reply)
		},
	}
}

// describeBrowser words an action for the timeline.
func describeBrowser(a api.BrowserAction) string {
	words := []string{string(a.Type), a.Tab, a.URL, a.Ref, a.Selector, a.Keys, a.Script, shellWords(a.Files)}
	if a.Text != "" {
		words = append(words, strconv.Quote(a.Text))
	}
	return joinWords(words)
}
