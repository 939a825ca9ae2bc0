package wire

import (
	"strconv"

	"github.com/fumehood/fumehood/api"
)

// DesktopFolder holds all that the desktop and the browser keep. It is in memory,
// so none of it is among the sandbox's writes, and no lock outlasts a stop.
const DesktopFolder = "/dev/shm/.fumehood"

// The files there that other programs use.
const (
	CookieFile = DesktopFolder + "/Xauthority"
	BusSocket  = DesktopFolder + "/bus"
)

// DenialsPost lists the recent denials of the network, a line of tab-separated
// time, target, rule and hint for each.
const DenialsPost = "denials"

// DesktopSetup is what the desktop program needs to know about its sandbox.
type DesktopSetup struct {
	// Screen is zero for a sandbox that has only a browser.
	Screen  api.Resolution `json:"screen,omitzero"`
	Display int            `json:"display,omitempty"`
	// SharedNetwork says that the host's programs can reach the display's socket,
	// which is an abstract one. It then asks for the cookie.
	SharedNetwork bool `json:"shared_network,omitempty"`
	// Authority is the sandbox's CA, as PEM.
	Authority string `json:"authority,omitempty"`
}

// Env returns the variables that lead a program to the desktop, if there is one.
func (s DesktopSetup) Env() map[string]string {
	if s.Screen.IsZero() {
		return nil
	}
	return map[string]string{
		"DISPLAY": ":" + strconv.Itoa(s.Display), "XAUTHORITY": CookieFile, "XDG_RUNTIME_DIR": DesktopFolder,
		"DBUS_SESSION_BUS_ADDRESS": "unix:path=" + BusSocket, "AT_SPI_BUS_ADDRESS": "unix:path=" + BusSocket,
		"ACCESSIBILITY_ENABLED": "1", "GNOME_ACCESSIBILITY": "1", "QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "1",
	}
}
