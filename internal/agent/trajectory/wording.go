package trajectory

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html/template"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/tool"
)

const longestText = 64_000

// wording is how the page puts values into words.
var wording = template.FuncMap{
	"text": visible, "deeds": deeds, "request": request, "took": took,
	"dollars": func(cost *float64) string { return fmt.Sprintf("$%.4f", *cost) },
}

// visible bounds text, and spells out the characters that would hide or reorder some of it.
func visible(value any) string {
	var text strings.Builder
	for _, r := range tool.Cut(strings.ReplaceAll(fmt.Sprint(value), "\r\n", "\n"), longestText) {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			text.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			text.WriteRune(r)
		}
	}
	return strings.TrimRight(text.String(), "\n")
}

// deed is one line of what a step did.
type deed struct {
	Name, Value string
	Argument    bool // of the deed above it
}

func deeds(e Entry) (all []deed) {
	for _, a := range e.Browser {
		all = append(all, deed{Name: "browser " + string(a.Type), Value: words(a.Tab, a.URL, a.Ref, a.Selector, a.Keys, a.Script, commandLine(a.Files), quoted(a.Text))})
	}
	for _, a := range e.Desktop {
		if all != nil && (a.Type == api.DesktopSettle || a.Type == api.DesktopScreenshot) {
			continue // the picture says as much
		}
		all = append(all, deed{Name: string(a.Type), Value: words(a.Button, a.Ref, a.Window, a.Keys, commandLine(a.Argv), geometry(a), quoted(a.Text))})
	}
	if all != nil || e.Tool == "" {
		return all
	}
	switch arguments, ok := argumentsOf(e.Input); {
	case !ok:
		return []deed{{Name: e.Tool, Value: e.Input}}
	case len(arguments) == 1:
		return []deed{{Name: e.Tool, Value: arguments[0].Value}}
	default:
		return append([]deed{{Name: e.Tool}}, arguments...)
	}
}

// argumentsOf returns the fields of a JSON object in their order, with strings unquoted.
func argumentsOf(input string) (arguments []deed, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(input))
	if opening, _ := decoder.Token(); opening != json.Delim('{') || !json.Valid([]byte(input)) {
		return nil, false
	}
	for decoder.More() { // it is valid, so only the unquoting can fail, for what is no string
		var value json.RawMessage
		name, _ := decoder.Token()
		_ = decoder.Decode(&value)
		argument := deed{Name: fmt.Sprint(name), Value: string(value), Argument: true}
		_ = json.Unmarshal(value, &argument.Value)
		arguments = append(arguments, argument)
	}
	return arguments, true
}

func geometry(a api.DesktopAction) string {
	var parts []string
	if a.X != nil && a.Y != nil {
		parts = append(parts, pointText(api.Point{X: *a.X, Y: *a.Y}))
	}
	for i, point := range a.Path {
		if i > 0 {
			parts = append(parts, "→")
		}
		parts = append(parts, pointText(point))
	}
	if a.Type == api.DesktopScroll {
		parts = append(parts, "by", pointText(api.Point{X: a.DX, Y: a.DY}))
	}
	if a.Region != nil {
		parts = append(parts, a.Region.String())
	}
	if !a.Size.IsZero() {
		parts = append(parts, a.Size.String())
	}
	if a.Count > 1 {
		parts = append(parts, fmt.Sprintf("×%d", a.Count))
	}
	return words(parts...)
}

func request(r api.NetworkEvent) string {
	what := fmt.Sprintf("%s %s:%d", r.Protocol, r.Host, r.Port)
	switch r.Kind {
	case api.Lookup:
		what = "look-up of " + r.Host
	case api.Request:
		what = r.Method + " " + r.URL
	}
	if r.Status != 0 {
		what += " → " + strconv.Itoa(r.Status)
	}
	if r.Verdict != api.Allow || r.Error != "" {
		what += " (" + cmp.Or(r.Error, string(r.Verdict)) + ")"
	}
	return what
}

func pointText(p api.Point) string { return fmt.Sprintf("%d,%d", p.X, p.Y) }

func words(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(word string) bool { return word == "" }), " ")
}

func quoted(text string) string {
	if text == "" {
		return ""
	}
	return strconv.Quote(text)
}

func took(milliseconds float64) string {
	if milliseconds < 1000 {
		return fmt.Sprintf("%.0f ms", max(milliseconds, 1))
	}
	return fmt.Sprintf("%.1f s", milliseconds/1000)
}

func clockTime(elapsed time.Duration) string {
	seconds := int(max(elapsed, 0).Seconds())
	if seconds < 3600 {
		return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
	}
	return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}
