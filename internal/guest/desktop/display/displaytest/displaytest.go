// Package displaytest starts real displays for tests.
package displaytest

import (
	"errors"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

// Config describes a display of 1280x800 with a folder and a home of its own. Its
// number is random: X servers in different network namespaces still share the file
// in which each compiles its keymap, which is named by the number.
func Config(t testing.TB) display.Config {
	return display.Config{
		Folder: t.TempDir(),
		Number: 1000 + rand.N(50_000),
		Size:   api.Resolution{Width: 1280, Height: 800},
		Env:    []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "LANG=C.UTF-8"},
	}
}

// Start starts such a display, which ends with the test.
func Start(t testing.TB) *display.Server {
	t.Helper()
	for {
		server, err := display.Start(t.Context(), Config(t))
		if errors.Is(err, api.Conflict) {
			continue
		} else if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(server.Close)
		if err := server.AwaitStart(t.Context()); err != nil {
			t.Fatal(err)
		}
		return server
	}
}

// Env returns the whole environment for a program on the display.
func Env(server *display.Server) []string { return server.Env() }
