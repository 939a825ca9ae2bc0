package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
)

func (b *browserVerbs) pageVerbs() []*cobra.Command {
	return []*cobra.Command{
		b.command(browserVerb{use: "text [ELEMENT]", short: "Print the page's text", kind: api.BrowserText, most: 1, read: b.readElement, show: b.printPageText}, b.inTab),
		b.command(browserVerb{use: "tree", short: "Print the page's accessibility tree", kind: api.BrowserTree,
			read: func([]string) error { b.action.Format = b.treeFormat(); return nil },
			show: func(r api.BrowserResult) error { return b.printTree(r.Text, r.Elements, r.Partial) },
		}, b.inTab),
		b.command(browserVerb{use: "eval [JS]", short: "Run JavaScript, or standard input, and print its value as JSON", kind: api.BrowserEval, most: many,
			read: func(args []string) (err error) { b.action.Script, err = b.textOf(args); return err },
			show: func(r api.BrowserResult) error { return b.printJSON(r.Value) },
		}, b.inTab),
		b.command(browserVerb{use: "wait-for-text TEXT", short: "Wait until the page has text", kind: api.BrowserWaitForText, least: 1, most: many,
			read: func(args []string) (err error) { b.action.Text, err = b.textOf(args); return err },
		}, b.inTab),
		b.command(browserVerb{use: "click ELEMENT", short: "Click an element", kind: api.BrowserClick, least: 1, most: 1, read: b.readElement}, b.inTab),
		b.command(browserVerb{use: "fill ELEMENT [-- TEXT]", short: "Replace a field's value with text, or standard input", kind: api.BrowserFill, least: 1, most: many,
			read: func(args []string) (err error) {
				b.action.Text, err = b.textOf(args[1:])
				return cmp.Or(err, b.readElement(args))
			},
		}, b.inTab),
		b.command(browserVerb{use: "press CHORD [ELEMENT]", short: "Press a key or a chord in the page", kind: api.BrowserPress, least: 1, most: 2,
			read: func(args []string) error { b.action.Keys = args[0]; return b.readElement(args[1:]) },
		}, b.inTab),
	}
}

// readElement takes the first argument, if any. No HTML tag is a p and a number.
func (b *browserVerbs) readElement(args []string) error {
	if len(args) == 0 {
		return nil
	}
	number, isRef := strings.CutPrefix(args[0], "p")
	if _, err := strconv.ParseUint(number, 10, 64); isRef && err == nil {
		b.action.Ref = args[0]
	} else {
		b.action.Selector = args[0]
	}
	return nil
}

func (b *browserVerbs) printPageText(r api.BrowserResult) error {
	if r.Partial {
		b.notef("warning: the text is longer than %s, and this is its first part", api.MaxText)
	}
	return b.print(r.Text, func() error { return b.printText(strings.TrimSuffix(r.Text, "\n") + "\n") })
}

func (b *browserVerbs) fileVerbs() []*cobra.Command {
	output := func(cmd *cobra.Command) {
		cmd.Flags().VarP(oneFile(&b.output), "output", "o", "where to save it; - is standard output")
	}
	return []*cobra.Command{
		b.command(browserVerb{use: "screenshot -o FILE", short: "Save a picture of the page", kind: api.BrowserScreenshot,
			read: func([]string) error { b.action.Format = pictureFormat(b.output); return nil },
			show: func(r api.BrowserResult) error {
				if err := b.savePicture(cmp.Or(b.output, "-"), r.Picture); err != nil {
					return err
				}
				return b.print(r, nil)
			},
		}, b.inTab, output, func(cmd *cobra.Command) {
			cmd.Flags().BoolVar(&b.action.FullPage, "full-page", false, "also what is scrolled out of view")
		}),
		b.command(browserVerb{use: "upload ELEMENT PATH...", short: "Choose files of the sandbox in a file field", kind: api.BrowserUpload, least: 2, most: many,
			read: func(args []string) error { b.action.Files = args[1:]; return b.readElement(args) },
		}, b.inTab),
		b.command(browserVerb{use: "downloads", short: "List the files that it has saved in the sandbox", kind: api.BrowserDownloads, show: b.printDownloads},
			func(cmd *cobra.Command) {
				cmd.Flags().BoolVar(&b.action.Wait, "wait", false, "until a download has ended that no earlier wait gave")
			}),
		b.command(browserVerb{use: "export-state [-o FILE]", short: "Save the cookies and local storage that keep it signed in", kind: api.BrowserExportState, show: b.saveState}, output),
		b.command(browserVerb{use: "import-state [FILE]", short: "Load such a state, or Playwright's", kind: api.BrowserImportState, most: 1, read: b.readState}),
	}
}

func (b *browserVerbs) printDownloads(r api.BrowserResult) error {
	return printList(b.app, r.Downloads, []string{"STATE", "SIZE", "PATH", "URL"}, func(d api.Download) []string {
		return []string{d.State, d.Size.String(), d.Path, clipped(d.URL)}
	})
}

func (b *browserVerbs) saveState(r api.BrowserResult) error {
	if b.output == "" || b.output == "-" {
		return b.printJSON(r.State)
	}
	state, err := json.MarshalIndent(r.State, "", "  ")
	if err == nil {
		err = b.save(b.output, append(state, '\n'))
	}
	if err != nil {
		return err
	}
	return b.print(map[string]string{"path": b.output}, nil)
}

func (b *browserVerbs) readState(args []string) error {
	text, err := b.fileOrInput("state", args)
	if err != nil {
		return err
	}
	// Not strictly: Playwright adds fields of its own.
	if err := json.Unmarshal([]byte(text), &b.action.State); err != nil || b.action.State == nil || (b.action.State.Cookies == nil && b.action.State.Origins == nil) {
		return api.Errorf(api.Invalid, "that is not a browser's state: %v", cmp.Or(err, errors.New("it has neither cookies nor origins")))
	}
	return nil
}
