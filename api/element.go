package api

import (
	"strconv"
	"strings"
)

// Element is a node of an accessibility tree. A tree is a list of them, each
// parent before its children.
type Element struct {
	Ref    string   `json:"ref,omitempty" doc:"Names it for as long as it exists."`
	Depth  int      `json:"depth" doc:"Its parent is the nearest earlier element with a lesser one."`
	Role   string   `json:"role"`
	Name   string   `json:"name,omitempty"`
	Value  string   `json:"value,omitempty"`
	States []string `json:"states,omitempty" doc:"Such as 'focused', 'checked' or 'disabled'."`
	Bounds *Rect    `json:"bounds,omitempty" doc:"On the screen; in a browser's tree, in the page's viewport."`
}

// Outline is a tree as compact text, a line for each element.
func Outline(elements []Element) string {
	var text strings.Builder
	for _, e := range elements {
		text.WriteString(strings.Repeat(" ", min(max(e.Depth, 0), 64)))
		if e.Ref != "" {
			text.WriteString("[" + e.Ref + "] ")
		}
		text.WriteString(e.Role)
		if e.Name != "" {
			text.WriteString(" " + strconv.Quote(e.Name))
		}
		if e.Value != "" {
			text.WriteString(" = " + strconv.Quote(e.Value))
		}
		if len(e.States) > 0 {
			text.WriteString(" (" + strings.Join(e.States, ", ") + ")")
		}
		text.WriteByte('\n')
	}
	return text.String()
}
