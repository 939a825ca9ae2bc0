package access

// role is what we call a kind of object, and how we treat it. The names are ARIA's
// where it has one, as in the browser's tree. The zero role is a mere container.
type role struct {
	name   string
	traits traits
}

type traits uint8

const (
	control  traits = 1 << iota // can be acted on
	outlines                    // tells of structure even without a name
	clips                       // hides what lies outside it
	hasText                     // its text is its value
	hasNumber
	secret // its text is never read
)

func (r role) is(t traits) bool { return r.traits&t != 0 }

// roles is indexed by AtspiRole.
var roles = map[uint32]role{
	2:   {"alert", outlines},
	5:   {"calendar", control},
	6:   {"canvas", outlines},
	7:   {"checkbox", control},
	8:   {"menuitemcheckbox", control},
	10:  {"columnheader", control},
	11:  {"combobox", control | hasText},
	16:  {"dialog", outlines},
	18:  {"canvas", outlines},
	19:  {"dialog", outlines},
	23:  {"window", clips},
	26:  {"image", 0},
	27:  {"image", 0},
	29:  {"text", 0},
	31:  {"list", outlines},
	32:  {"listitem", control},
	33:  {"menu", control},
	34:  {"menubar", outlines},
	35:  {"menuitem", control},
	37:  {"tab", control},
	38:  {"tablist", outlines},
	40:  {"password", control | secret},
	41:  {"menu", outlines},
	42:  {"progressbar", outlines | hasNumber},
	43:  {"button", control},
	44:  {"radio", control},
	45:  {"menuitemradio", control},
	47:  {"rowheader", 0},
	49:  {"", clips},
	51:  {"slider", control | hasNumber},
	52:  {"spinbutton", control | hasNumber},
	54:  {"status", 0},
	55:  {"table", outlines},
	56:  {"cell", control},
	57:  {"columnheader", control},
	58:  {"rowheader", 0},
	60:  {"terminal", control | hasText},
	61:  {"textbox", control | hasText},
	62:  {"button", control},
	63:  {"toolbar", outlines},
	64:  {"tooltip", 0},
	65:  {"tree", outlines},
	66:  {"treegrid", outlines},
	68:  {"", clips},
	69:  {"window", clips},
	73:  {"paragraph", 0},
	79:  {"textbox", control | hasText},
	81:  {"text", 0},
	82:  {"document", outlines | clips},
	83:  {"heading", outlines},
	87:  {"form", 0},
	88:  {"link", control},
	90:  {"row", outlines},
	91:  {"treeitem", control},
	92:  {"document", outlines | clips},
	94:  {"document", outlines | clips},
	95:  {"document", outlines | clips},
	98:  {"listbox", outlines},
	101: {"status", 0},
	102: {"alert", 0},
	103: {"meter", outlines | hasNumber},
	116: {"text", 0},
	129: {"button", control},
	130: {"switch", control},
}

// isControl reports whether elements with this role's name can be acted on.
func isControl(name string) bool {
	for _, r := range roles {
		if r.name == name && r.is(control) {
			return true
		}
	}
	return false
}

// stateNames are the states that tell a reader something.
var stateNames = []struct {
	state states
	name  string
}{
	{stateFocused, "focused"}, {stateChecked, "checked"}, {stateIndeterminate, "mixed"}, {statePressed, "pressed"},
	{stateSelected, "selected"}, {stateExpanded, "expanded"}, {stateRequired, "required"}, {stateInvalid, "invalid"},
	{stateModal, "modal"},
}

func (s states) names(r role) (names []string) {
	for _, known := range stateNames {
		if s.has(known.state) {
			names = append(names, known.name)
		}
	}
	if s.has(stateExpandable) && !s.has(stateExpanded) {
		names = append(names, "collapsed")
	}
	if r.is(control) && !s.has(stateSensitive) {
		names = append(names, "disabled")
	}
	return names
}
