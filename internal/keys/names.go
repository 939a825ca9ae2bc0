package keys

import (
	"strconv"
	"strings"
	"sync"
)

// named is a key that is not one of the main block's characters.
type named struct {
	names           string // the canonical one first; the DOM code counts too
	keysym          uint32
	domKey, domCode string
	virtualKey      int
}

var modifiers = []named{
	{"shift Shift_L lshift", 0xffe1, "Shift", "ShiftLeft", 16},
	{"Shift_R rshift", 0xffe2, "Shift", "ShiftRight", 16},
	{"ctrl control Control_L ctrl_l ctrlleft lctrl ControlOrMeta", 0xffe3, "Control", "ControlLeft", 17},
	{"Control_R ctrl_r ctrlright rctrl", 0xffe4, "Control", "ControlRight", 17},
	{"alt option opt Alt_L lalt optionleft", 0xffe9, "Alt", "AltLeft", 18},
	{"Alt_R ralt optionright", 0xffea, "Alt", "AltRight", 18},
	{"super cmd command win windows meta os Super_L Meta_L cmd_l winleft", 0xffeb, "Meta", "MetaLeft", 91},
	{"Super_R Meta_R cmd_r winright", 0xffec, "Meta", "MetaRight", 92},
	{"AltGr AltGraph ISO_Level3_Shift", 0xfe03, "AltGraph", "AltRight", 225},
}

var functions = []named{
	{"Enter Return", 0xff0d, "Enter", "Enter", 13},
	{"Tab", 0xff09, "Tab", "Tab", 9},
	{"ISO_Left_Tab backtab", 0xfe20, "Tab", "Tab", 9},
	{"BackSpace bksp", 0xff08, "Backspace", "Backspace", 8},
	{"Escape esc", 0xff1b, "Escape", "Escape", 27},
	{"Delete del", 0xffff, "Delete", "Delete", 46},
	{"Insert ins", 0xff63, "Insert", "Insert", 45},
	{"Home", 0xff50, "Home", "Home", 36},
	{"End", 0xff57, "End", "End", 35},
	{"Page_Up Prior pgup", 0xff55, "PageUp", "PageUp", 33},
	{"Page_Down Next pgdn pgdown", 0xff56, "PageDown", "PageDown", 34},
	{"Left leftarrow", 0xff51, "ArrowLeft", "ArrowLeft", 37},
	{"Up uparrow", 0xff52, "ArrowUp", "ArrowUp", 38},
	{"Right rightarrow", 0xff53, "ArrowRight", "ArrowRight", 39},
	{"Down downarrow", 0xff54, "ArrowDown", "ArrowDown", 40},
	{"Caps_Lock caps", 0xffe5, "CapsLock", "CapsLock", 20},
	{"Num_Lock", 0xff7f, "NumLock", "NumLock", 144},
	{"Scroll_Lock", 0xff14, "ScrollLock", "ScrollLock", 145},
	{"Print prtsc prtscr", 0xff61, "PrintScreen", "PrintScreen", 44},
	{"Pause Break", 0xff13, "Pause", "Pause", 19},
	{"Menu apps", 0xff67, "ContextMenu", "ContextMenu", 93},
	{"Help", 0xff6a, "Help", "Help", 47},
	{"Clear", 0xff0b, "Clear", "", 12},
	{"Undo", 0xff65, "Undo", "Undo", 0},
	{"Redo", 0xff66, "Redo", "Again", 0},
	{"Find", 0xff68, "Find", "Find", 0},

	{"KP_Enter", 0xff8d, "Enter", "NumpadEnter", 13},
	{"KP_Multiply multiply", 0xffaa, "*", "NumpadMultiply", 106},
	{"KP_Add add", 0xffab, "+", "NumpadAdd", 107},
	{"KP_Separator separator", 0xffac, ",", "NumpadComma", 108},
	{"KP_Subtract subtract", 0xffad, "-", "NumpadSubtract", 109},
	{"KP_Decimal decimal", 0xffae, ".", "NumpadDecimal", 110},
	{"KP_Divide divide", 0xffaf, "/", "NumpadDivide", 111},
	{"KP_Equal", 0xffbd, "=", "NumpadEqual", 187},
	{"KP_Home", 0xff95, "Home", "Numpad7", 36},
	{"KP_Left", 0xff96, "ArrowLeft", "Numpad4", 37},
	{"KP_Up", 0xff97, "ArrowUp", "Numpad8", 38},
	{"KP_Right", 0xff98, "ArrowRight", "Numpad6", 39},
	{"KP_Down", 0xff99, "ArrowDown", "Numpad2", 40},
	{"KP_Page_Up KP_Prior", 0xff9a, "PageUp", "Numpad9", 33},
	{"KP_Page_Down KP_Next", 0xff9b, "PageDown", "Numpad3", 34},
	{"KP_End", 0xff9c, "End", "Numpad1", 35},
	{"KP_Begin", 0xff9d, "Clear", "Numpad5", 12},
	{"KP_Insert", 0xff9e, "Insert", "Numpad0", 45},
	{"KP_Delete", 0xff9f, "Delete", "NumpadDecimal", 46},

	{"XF86Back", 0x1008ff26, "BrowserBack", "BrowserBack", 166},
	{"XF86Forward", 0x1008ff27, "BrowserForward", "BrowserForward", 167},
	{"XF86Reload XF86Refresh", 0x1008ff73, "BrowserRefresh", "BrowserRefresh", 168},
	{"XF86Search", 0x1008ff1b, "BrowserSearch", "BrowserSearch", 170},
	{"XF86HomePage", 0x1008ff18, "BrowserHome", "BrowserHome", 172},
	{"XF86AudioMute volumemute", 0x1008ff12, "AudioVolumeMute", "AudioVolumeMute", 173},
	{"XF86AudioLowerVolume volumedown", 0x1008ff11, "AudioVolumeDown", "AudioVolumeDown", 174},
	{"XF86AudioRaiseVolume volumeup", 0x1008ff13, "AudioVolumeUp", "AudioVolumeUp", 175},
	{"XF86AudioNext nexttrack", 0x1008ff17, "MediaTrackNext", "MediaTrackNext", 176},
	{"XF86AudioPrev prevtrack", 0x1008ff16, "MediaTrackPrevious", "MediaTrackPrevious", 177},
	{"XF86AudioStop", 0x1008ff15, "MediaStop", "MediaStop", 178},
	{"XF86AudioPlay playpause", 0x1008ff14, "MediaPlayPause", "MediaPlayPause", 179},
	{"XF86Copy", 0x1008ff57, "Copy", "Copy", 0},
	{"XF86Cut", 0x1008ff58, "Cut", "Cut", 0},
	{"XF86Paste", 0x1008ff6d, "Paste", "Paste", 0},
}

// numbered returns F1 to F24, and the digits of the keypad.
func numbered() (all []named) {
	for i := range 24 {
		name := "F" + strconv.Itoa(i+1)
		all = append(all, named{name, 0xffbe + uint32(i), name, name, 112 + i})
	}
	for i := range 10 {
		digit := strconv.Itoa(i)
		all = append(all, named{"KP_" + digit + " num" + digit, 0xffb0 + uint32(i), digit, "Numpad" + digit, 96 + i})
	}
	return all
}

// index has every key by its folded names. Of two that share one, the first has it.
var index = sync.OnceValue(func() map[string]Key {
	all := map[string]Key{}
	add := func(key Key, names string) {
		for name := range strings.FieldsSeq(names) {
			if _, taken := all[fold(name)]; !taken {
				all[fold(name)] = key
			}
		}
	}
	for r, us := range usKeyboard() {
		add(character(r), signNames[r])
		add(character(us.plain), us.code)
	}
	add(character('€'), "EuroSign")
	for _, n := range modifiers {
		key := n.key()
		key.Modifier = true
		add(key, n.names+" "+n.domCode)
	}
	for _, n := range append(numbered(), functions...) {
		add(n.key(), n.names+" "+n.domCode)
	}
	return all
})

func (n named) key() Key {
	name, _, _ := strings.Cut(n.names, " ")
	key := Key{Name: name, Keysym: n.keysym, DOMKey: n.domKey, DOMCode: n.domCode, VirtualKey: n.virtualKey}
	if len(n.domKey) == 1 {
		key.Rune = rune(n.domKey[0])
	}
	return key
}
