package trajectory

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fumehood/fumehood/api"
)

const (
	typedLabel = "[typed]"
	// shortestEcho is the length from which typed text is looked for in the rest
	// of its entry. Anything shorter turns up by chance.
	shortestEcho = 4
)

// Mask returns a copy of an entry without what it typed, filled in or put on the
// clipboard, and with [MaskText] applied to all else. Its picture stays as it is.
func Mask(e Entry) Entry {
	var m masker
	// What was typed goes first, since the rest may repeat it.
	e.Desktop = edited(e.Desktop, func(a *api.DesktopAction) {
		if a.Type == api.DesktopType || a.Type == api.DesktopSetClipboard {
			m.typed(&a.Text)
		}
		m.chord(&a.Keys)
	})
	e.Browser = edited(e.Browser, func(a *api.BrowserAction) {
		if a.Type == api.BrowserFill {
			m.typed(&a.Text)
		}
		m.chord(&a.Keys)
	})
	e.Input = m.input(e.Input)

	for i := range e.Desktop {
		a := &e.Desktop[i]
		m.text(&a.Text, &a.Window)
		a.Argv = edited(a.Argv, func(word *string) { m.text(word) })
	}
	for i := range e.Browser {
		a := &e.Browser[i]
		m.text(&a.Text, &a.URL, &a.Selector, &a.Script)
		a.Files, a.State = edited(a.Files, func(path *string) { m.text(path) }), nil
	}
	m.text(&e.Text, &e.Thought, &e.Tool)
	e.Denials = edited(e.Denials, func(d *api.Denial) { m.text(&d.Target, &d.Rule, &d.Hint) })
	e.Changes = edited(e.Changes, func(c *api.Change) { m.text(&c.Path) })
	e.Requests = edited(e.Requests, func(r *api.NetworkEvent) { m.text(&r.Host, &r.URL, &r.Rule, &r.Hint, &r.Error) })
	return e
}

// Mask applies [Mask] to each entry, and [MaskText] to the facts.
func (t *Trajectory) Mask() {
	t.Entries = edited(t.Entries, func(e *Entry) { *e = Mask(*e) })
	t.Facts = edited(t.Facts, func(fact *[2]string) { fact[1] = MaskText(fact[1]) })
}

// edited returns a copy of a list, in which edit has had each item.
func edited[T any](list []T, edit func(*T)) []T {
	list = slices.Clone(list)
	for i := range list {
		edit(&list[i])
	}
	return list
}

// masker remembers what one entry typed.
type masker struct{ echoes []string }

func (m *masker) typed(text *string) {
	if echo := strings.TrimSpace(*text); len(echo) >= shortestEcho {
		m.echoes = append(m.echoes, echo)
	}
	if *text != "" {
		*text = typedLabel
	}
}

// chord hides a key that types a character, since a password can be pressed out with those.
func (m *masker) chord(keys *string) {
	if utf8.RuneCountInString(strings.TrimPrefix(strings.ToLower(*keys), "shift+")) == 1 {
		*keys = typedLabel
	}
}

func (m *masker) text(fields ...*string) {
	for _, field := range fields {
		if *field == typedLabel {
			continue
		}
		for _, echo := range m.echoes {
			*field = strings.ReplaceAll(*field, echo, typedLabel)
		}
		*field = MaskText(*field)
	}
}

// jsonValue finds strings and numbers, even in JSON that is cut short. "text" is
// what every vendor calls the argument that is typed.
var jsonValue = regexp.MustCompile(`("text"\s*:\s*)?("(?:[^"\\]|\\.)*"?|\d[\d.]*)`)

// input masks a call's arguments value by value, so that they stay JSON and no escape hides anything.
func (m *masker) input(input string) string {
	if !strings.HasPrefix(strings.TrimSpace(input), "{") {
		m.text(&input)
		return input
	}
	input = jsonValue.ReplaceAllStringFunc(input, func(match string) string {
		parts := jsonValue.FindStringSubmatch(match)
		key, value := parts[1], parts[2]
		_ = json.Unmarshal([]byte(value), &value) // anything but a whole string is taken as it is written
		masked := value
		if key != "" {
			m.typed(&masked)
		}
		if m.text(&masked); masked == value {
			return match
		}
		quoted, _ := json.Marshal(masked) // no string fails
		return key + string(quoted)
	})
	if !json.Valid([]byte(input)) {
		m.text(&input)
	}
	return input
}
