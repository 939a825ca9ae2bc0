package windows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

const (
	// maxWords bounds a property, and so a title at 4 KiB and the windows at 1024.
	maxWords = 1024
	// maxNamed is how many windows a hint lists.
	maxNamed = 10
)

type window struct {
	api.Window
	id     xproto.Window
	splash bool
}

// List returns the windows, topmost first.
func (m *Manager) List(ctx context.Context) ([]api.Window, error) {
	all, err := m.list(ctx)
	listed := make([]api.Window, len(all))
	for i, w := range all {
		listed[i] = w.Window
	}
	return listed, err
}

// Find returns the topmost window with query as its id, or else as its class, or
// else in its title. Case is ignored.
func (m *Manager) Find(ctx context.Context, query string) (api.Window, error) {
	all, err := m.list(ctx)
	if err != nil {
		return api.Window{}, err
	}
	id := parseID(query)
	for _, matches := range []func(window) bool{
		func(w window) bool { return w.id == id },
		func(w window) bool { return strings.EqualFold(w.Class, query) },
		func(w window) bool { return strings.Contains(strings.ToLower(w.Title), strings.ToLower(query)) },
	} {
		if i := slices.IndexFunc(all, matches); i >= 0 && query != "" {
			return all[i].Window, nil
		}
	}
	return api.Window{}, api.Errorf(api.NotFound, "no window matches %.100q", query).WithHint("%s", inventory(all))
}

// parseID returns zero, which no window has, for what is not an id.
func parseID(text string) xproto.Window {
	id, _ := strconv.ParseUint(text, 0, 32)
	return xproto.Window(id)
}

// pick returns w as it is among all.
func pick(all []window, w api.Window) (api.Window, error) {
	id := parseID(w.ID)
	if i := slices.IndexFunc(all, func(other window) bool { return other.id == id }); i >= 0 {
		return all[i].Window, nil
	}
	return api.Window{}, api.Errorf(api.NotFound, "the window %s is gone", name(w)).WithHint("%s", inventory(all))
}

func name(w api.Window) string { return fmt.Sprintf("%s %.60q", w.ID, w.Title) }

func inventory(all []window) string {
	if len(all) == 0 {
		return "no window is open"
	}
	var names []string
	for _, w := range all[:min(len(all), maxNamed)] {
		names = append(names, fmt.Sprintf("%s (%.40s)", name(w.Window), w.Class))
	}
	if len(all) > maxNamed {
		names = append(names, fmt.Sprintf("and %d more", len(all)-maxNamed))
	}
	return "open windows: " + strings.Join(names, ", ")
}

// list takes two round trips, however many windows there are.
func (m *Manager) list(ctx context.Context) ([]window, error) {
	return display.Await(ctx, func() ([]window, error) {
		stacking, active := m.property(m.root, m.atoms.stacking), m.property(m.root, m.atoms.active)
		var answers []func() (window, error)
		for _, id := range slices.Backward(stacking.words()) {
			answers = append(answers, m.inquire(xproto.Window(id)))
		}
		focused := active.words()
		var all []window
		for _, answer := range answers {
			w, err := answer()
			if _, vanished := errors.AsType[xgb.Error](err); vanished {
				continue
			} else if err != nil {
				return nil, err
			}
			w.Focused = slices.Contains(focused, uint32(w.id))
			all = append(all, w)
		}
		return all, cmp.Or(stacking.err, active.err)
	})
}

// inquire sends the questions about a window, and returns what reads the answers.
func (m *Manager) inquire(id xproto.Window) func() (window, error) {
	// Of a title in an old encoding, the window manager's copy is in UTF-8.
	title, shownTitle := m.property(id, m.atoms.name), m.property(id, m.atoms.visibleName)
	class, pid := m.property(id, xproto.AtomWmClass), m.property(id, m.atoms.pid)
	kind, state := m.property(id, m.atoms.kind), m.property(id, m.atoms.state)
	size := xproto.GetGeometry(m.conn, xproto.Drawable(id))
	place := xproto.TranslateCoordinates(m.conn, id, m.root, 0, 0)
	return func() (window, error) {
		geometry, err := size.Reply()
		if err != nil {
			return window{}, err
		}
		// This was asked last, so the window was there for all the other questions.
		origin, err := place.Reply()
		if err != nil {
			return window{}, err
		}
		w := window{id: id, splash: slices.Contains(kind.words(), uint32(m.atoms.splash))}
		w.ID = fmt.Sprintf("%#x", id)
		w.Title = cmp.Or(title.text(), shownTitle.text())
		instance, program, _ := strings.Cut(class.text(), "\x00")
		w.Class = cmp.Or(program, instance)
		if pids := pid.words(); len(pids) > 0 {
			w.PID = int(pids[0])
		}
		w.Rect = api.Rect{X: int(origin.DstX), Y: int(origin.DstY), Width: int(geometry.Width), Height: int(geometry.Height)}
		states := state.words()
		w.Maximized = slices.Contains(states, uint32(m.atoms.tall)) && slices.Contains(states, uint32(m.atoms.wide))
		w.Minimized = slices.Contains(states, uint32(m.atoms.hidden))
		return w, nil
	}
}

// property is one that has been asked for. It can be read once, and is empty if
// that fails.
type property struct {
	cookie xproto.GetPropertyCookie
	err    error
}

func (m *Manager) property(id xproto.Window, name xproto.Atom) *property {
	return &property{cookie: xproto.GetProperty(m.conn, false, id, name, xproto.GetPropertyTypeAny, 0, maxWords)}
}

func (p *property) bytes() []byte {
	var reply *xproto.GetPropertyReply
	if reply, p.err = p.cookie.Reply(); p.err != nil {
		return nil
	}
	return reply.Value
}

func (p *property) text() string {
	return strings.ToValidUTF8(strings.TrimRight(string(p.bytes()), "\x00"), "\uFFFD")
}

func (p *property) words() (words []uint32) {
	for value := p.bytes(); len(value) >= 4; value = value[4:] {
		words = append(words, xgb.Get32(value))
	}
	return words
}
