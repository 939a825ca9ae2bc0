package access

import (
	"cmp"
	"image"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fumehood/fumehood/api"
)

// Bounds on a walk.
const (
	walkLimit    = 15 * time.Second
	maxVisits    = 5 * api.MaxElements // objects of one program, with those that are hidden or pruned
	maxDepth     = 200
	maxCells     = 200 // of a table that is read whole
	manyChildren = 50
	maxGap       = 40     // cells in a row that are out of view, as when columns are
	maxText      = 10_000 // characters of one name or value
	maxPending   = 32     // questions that one program has yet to answer
)

var everywhere = image.Rect(0, 0, math.MaxInt16, math.MaxInt16)

// node is an object that is showing.
type node struct {
	object
	role        role
	states      states
	name, value string
	bounds      image.Rectangle // of the part in view
	children    []*node
}

// walk reads one program's tree. Many goroutines ask at once, so that the program
// always has the next question waiting.
type walk struct {
	client
	program
	helpers errgroup.Group
	seen    sync.Map // objects, since some are listed twice, and a broken tree may have cycles
	visits  atomic.Int32
	cut     atomic.Bool
}

// windows returns the program's windows, menus and tooltips.
func (w *walk) windows() []*node {
	w.helpers.SetLimit(maxPending)
	return w.visitAll(w.children(w.root), everywhere, 0)
}

func (w *walk) visitAll(objects []object, view image.Rectangle, depth int) []*node {
	nodes := make([]*node, len(objects))
	var pending sync.WaitGroup
	for i, o := range objects {
		if _, again := w.seen.LoadOrStore(o, nil); again {
			continue
		}
		if w.visits.Add(1) > maxVisits || depth > maxDepth {
			w.cut.Store(true)
			break
		}
		pending.Add(1)
		visit := func() error {
			defer pending.Done()
			nodes[i] = w.visit(o, view, depth)
			return nil
		}
		if i == len(objects)-1 || !w.helpers.TryGo(visit) {
			_ = visit()
		}
	}
	pending.Wait()
	return slices.DeleteFunc(nodes, func(n *node) bool { return n == nil })
}

// visit returns nil for an object that is not showing.
func (w *walk) visit(o object, view image.Rectangle, depth int) *node {
	n := &node{object: o, states: w.states(o)}
	if !n.states.has(stateShowing) {
		return nil
	}
	n.role, n.name = w.role(o), w.name(o)
	if n.role.name == "menu" {
		view = everywhere // its items are in a window of their own
	}
	extents := w.extents(o)
	n.bounds = extents.Intersect(view)
	if n.role.is(clips) && !extents.Empty() {
		view = n.bounds
	}
	if !n.role.is(secret) {
		n.children = w.visitAll(w.childrenInView(n), view, depth+1)
	}
	if !n.bounds.Empty() {
		w.describe(n)
	}
	return n
}

// childrenInView returns n's children. A table makes its cells on demand and may have
// millions, so of a long one it returns the headers and the cells in view.
func (w *walk) childrenInView(n *node) []object {
	if !n.states.has(stateManyChildren) || property[int32](w.client, n.object, "Accessible", "ChildCount") <= maxCells {
		return w.children(n.object)
	}
	at := middle(n.bounds)
	hit := ask[object](w.client, n.object, "Component.GetAccessibleAtPoint", int32(at.X), int32(at.Y), screenCoordinates)
	index := ask[int32](w.client, hit, "Accessible.GetIndexInParent")
	before := w.cellsInView(n, index-1, -1)
	slices.Reverse(before)
	return slices.Concat(w.cellsInView(n, 0, 1), before, w.cellsInView(n, index, 1))
}

func (w *walk) cellsInView(table *node, index, step int32) (cells []object) {
	for gap := 0; gap < maxGap && index >= 0 && len(cells) < api.MaxElements; index += step {
		cell := ask[object](w.client, table.object, "Accessible.GetChildAtIndex", index)
		if gap++; w.extents(cell).Overlaps(table.bounds) {
			cells, gap = append(cells, cell), 0
		}
	}
	return cells
}

// describe finds n's value, and a name if it has none of its own.
func (w *walk) describe(n *node) {
	switch {
	case n.role.is(secret):
	case n.role.is(hasText) && w.implements(n.object, "Text"):
		n.value = tidy(w.text(n.object))
	case n.role.is(hasNumber) && w.implements(n.object, "Value"):
		n.value = strconv.FormatFloat(property[float64](w.client, n.object, "Value", "CurrentValue"), 'f', -1, 32)
	case n.name == "" && n.role.name != "" && len(n.children) == 0 && w.implements(n.object, "Text"):
		n.name = w.text(n.object)
	}
	if n.value == "" && n.role.name == "combobox" {
		n.value = tidy(w.selection(n.object))
	}
	if n.name == "" && n.role.is(control) {
		n.name = cmp.Or(
			w.label(n.object),
			ask[map[string]string](w.client, n.object, "Accessible.GetAttributes")["placeholder-text"],
			property[string](w.client, n.object, "Accessible", "Description"),
		)
	}
	n.name = strings.TrimSpace(tidy(n.name))
}

// tidy drops the characters that stand for children, and bounds the rest.
func tidy(text string) string {
	runes := []rune(strings.ReplaceAll(text, "\ufffc", ""))
	if len(runes) > maxText+2 { // with an ellipsis at each end
		runes = append(runes[:maxText], '…')
	}
	return string(runes)
}
