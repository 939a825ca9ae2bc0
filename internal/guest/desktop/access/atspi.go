package access

import (
	"context"
	"errors"
	"image"
	"slices"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/fumehood/fumehood/api"
)

// object is the address of an accessible object, in the form that AT-SPI sends.
type object struct {
	Owner string
	Path  dbus.ObjectPath
}

const (
	atspi    = "org.a11y.atspi."
	rootPath = "/org/a11y/atspi/accessible/root"
	nullPath = "/org/a11y/atspi/null"

	screenCoordinates = uint32(0)
	scrollAnywhere    = uint32(6)
	labelledBy        = 2
)

// states is a set of AtspiStateType.
type states uint64

const (
	stateChecked       states = 1 << 4
	stateDefunct       states = 1 << 6
	stateEditable      states = 1 << 7
	stateExpandable    states = 1 << 9
	stateExpanded      states = 1 << 10
	stateFocused       states = 1 << 12
	stateModal         states = 1 << 16
	statePressed       states = 1 << 20
	stateSelected      states = 1 << 23
	stateSensitive     states = 1 << 24
	stateShowing       states = 1 << 25
	stateManyChildren  states = 1 << 31 // MANAGES_DESCENDANTS
	stateIndeterminate states = 1 << 32
	stateRequired      states = 1 << 33
	stateInvalid       states = 1 << 36
)

func (s states) has(state states) bool { return s&state != 0 }

// patience is how long a program may leave a call unanswered.
const patience = 3 * time.Second

var (
	errHung    = errors.New("the program does not answer")
	errUnasked = errors.New("there is nobody to ask")
)

// client asks one program about its objects. Objects vanish at any time and lack
// interfaces at will, so a refused question has the zero answer. After one that
// went unanswered, all fail at once and the cause of ctx is errHung.
type client struct {
	conn   *dbus.Conn
	ctx    context.Context
	cancel context.CancelCauseFunc
}

func newClient(ctx context.Context, conn *dbus.Conn) client {
	ctx, cancel := context.WithCancelCause(ctx)
	return client{conn, ctx, cancel}
}

func (c client) hung() bool { return errors.Is(context.Cause(c.ctx), errHung) }

func (c client) call(o object, method string, args ...any) *dbus.Call {
	if c.ctx.Err() != nil || !o.exists() {
		return &dbus.Call{Err: errUnasked}
	}
	defer time.AfterFunc(patience, func() { c.cancel(errHung) }).Stop()
	return c.conn.Object(o.Owner, o.Path).CallWithContext(c.ctx, method, 0, args...)
}

func ask[T any](c client, o object, method string, args ...any) (answer T) {
	_ = c.call(o, atspi+method, args...).Store(&answer)
	return answer
}

func property[T any](c client, o object, iface, name string) (value T) {
	_ = c.call(o, "org.freedesktop.DBus.Properties.Get", atspi+iface, name).Store(&value)
	return value
}

func (c client) states(o object) states {
	halves := ask[[]uint32](c, o, "Accessible.GetState")
	if len(halves) != 2 {
		return stateDefunct
	}
	return states(halves[0]) | states(halves[1])<<32
}

func (c client) role(o object) role { return roles[ask[uint32](c, o, "Accessible.GetRole")] }

func (c client) name(o object) string { return property[string](c, o, "Accessible", "Name") }

func (c client) extents(o object) image.Rectangle {
	e := ask[struct{ X, Y, Width, Height int32 }](c, o, "Component.GetExtents", screenCoordinates)
	corner := image.Pt(int(e.X), int(e.Y))
	return image.Rectangle{Min: corner, Max: corner.Add(image.Pt(int(e.Width), int(e.Height)))}
}

// label returns the name of the object that labels o.
func (c client) label(o object) string {
	type relation struct {
		Kind    uint32
		Targets []object
	}
	for _, r := range ask[[]relation](c, o, "Accessible.GetRelationSet") {
		if r.Kind == labelledBy && len(r.Targets) > 0 {
			return c.name(r.Targets[0])
		}
	}
	return ""
}

// text returns o's text. Of a long one it is the part around the caret, which is
// likely to be the part in view.
func (c client) text(o object) string {
	length := property[int32](c, o, "Text", "CharacterCount")
	if length <= 0 {
		return ""
	}
	var start int32
	if length > maxText {
		start = min(max(property[int32](c, o, "Text", "CaretOffset")-maxText/2, 0), length-maxText)
	}
	end := min(start+maxText, length)
	text := ask[string](c, o, "Text.GetText", start, end)
	if start > 0 {
		text = "…" + text
	}
	if end < length {
		text += "…"
	}
	return text
}

// children returns o's children. If they are many, as on a long page, it has the
// program leave out those that are not showing, which saves a question for each.
func (c client) children(o object) []object {
	all := ask[[]object](c, o, "Accessible.GetChildren")
	if len(all) <= manyChildren {
		return all
	}
	const matchAll, inOrder, noLimit, descend = 1, uint32(1), int32(0), false
	rule := struct {
		States          []int32
		StateMatch      int32
		Attributes      map[string]string
		AttributeMatch  int32
		Roles           []int32
		RoleMatch       int32
		Interfaces      []string
		InterfacesMatch int32
		Invert          bool
	}{[]int32{int32(stateShowing), 0}, matchAll, nil, matchAll, nil, matchAll, nil, matchAll, false}
	var showing []object
	if c.call(o, atspi+"Collection.GetMatches", rule, inOrder, noLimit, descend).Store(&showing) != nil {
		return all
	}
	return showing
}

// selection returns the name of what is chosen in a combo box, or in its menu.
func (c client) selection(o object) string {
	for range 2 {
		if c.implements(o, "Selection") {
			if chosen := ask[object](c, o, "Selection.GetSelectedChild", int32(0)); chosen.exists() {
				return c.name(chosen)
			}
		}
		o = ask[object](c, o, "Accessible.GetChildAtIndex", int32(0))
	}
	return ""
}

// implements is asked first because GTK logs a failed assertion for each call of
// an interface that an object lacks.
func (c client) implements(o object, iface string) bool {
	return slices.Contains(ask[[]string](c, o, "Accessible.GetInterfaces"), atspi+iface)
}

func (o object) exists() bool { return o.Owner != "" && o.Path != nullPath }

// program is one that has registered its tree.
type program struct {
	root object
	pid  int
}

func listPrograms(ctx context.Context, conn *dbus.Conn) (programs []program, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, walkLimit, api.Errorf(api.TimedOut, "the accessibility registry did not answer"))
	defer cancel()
	var roots []object
	err = conn.Object(atspi+"Registry", rootPath).CallWithContext(ctx, atspi+"Accessible.GetChildren", 0).Store(&roots)
	if refusal, ok := errors.AsType[dbus.Error](err); ok && refusal.Name == "org.freedesktop.DBus.Error.ServiceUnknown" {
		return nil, api.Errorf(api.Unsupported, "the image has no accessibility registry").WithHint("install the package at-spi2-core")
	}
	for _, root := range roots {
		var pid uint32
		_ = conn.BusObject().CallWithContext(ctx, "org.freedesktop.DBus.GetConnectionUnixProcessID", 0, root.Owner).Store(&pid)
		programs = append(programs, program{root, int(pid)})
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return programs, err
}
