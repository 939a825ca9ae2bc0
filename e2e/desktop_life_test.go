package e2e

import (
	"image/color"
	"net"
	"strings"
	"testing"
)

// redTerminal is a window that a screenshot can be searched for.
func (b box) redTerminal() string { return b.launch("xterm", "-bg", "red", "-e", "cat >>typed") }

var red = color.RGBA{R: 255, A: 255}

func TestDesktopComesBack(t *testing.T) {
	withScreens(t, func(_ *testing.T, fh cli) {
		b := fh.createDesktop("--checkpoint", "step")
		works := func(b box) {
			b.t.Helper()
			equal(b.t, len(b.windows()), 0)
			notBlack(b.t, b.screenshot(""))
			b.background("xterm -bg red") // a command finds it too
			b.spot(red, "")
		}
		works(b)
		b.part("AfterAStop", func(_ *testing.T, b box) {
			b.ok("stop", b.id)
			b.refuses(b.onDesktop("windows"), "stopped")
			b.ok("start", b.id)
			works(b)
		})
		b.part("AfterARollback", func(_ *testing.T, b box) {
			b.ok("rollback", b.id, "@1")
			works(b)
		})
		b.part("InAFork", func(_ *testing.T, b box) { works(b.fork()) })
		for victim, named := range map[string]string{"Xtigervnc": "X server", "fumehood-desktop": "desktop program"} {
			b.part("Without "+victim, func(_ *testing.T, b box) {
				b.sh("pid=$(pgrep -f '^[^ ]*[" + victim[:1] + "]" + victim[1:] + "'); kill -9 $pid; while kill -0 $pid 2>/dev/null; do :; done")
				b.refuses(b.onDesktop("screenshot -o -"), named, "started again")
				works(b)
			})
		}
		b.part("WithoutItsBrowser", func(t *testing.T, b box) {
			b.browser("open data:text/html,alive")
			b.sh("pid=$(pgrep -o chromium); kill -9 $pid; while kill -0 $pid 2>/dev/null; do :; done")
			b.refuses(b.inBrowser("text"), "crashed")
			b.browser("open data:text/html,again")
			equal(t, b.browser("text"), "again")
		})
	})
}

func TestDesktopNamesTheLimitThatItHit(t *testing.T) {
	t.Parallel()
	fh := shared.cli(t)
	fh.refuses(words("create --resolution 8192x8192 --memory 100m"), "--memory 200MiB")
	fh.refuses(words("create --desktop --ulimit as=300000000"), "desktop program", "--ulimit")
	b := fh.createDesktop("--memory", "150m")
	b.refuses(b.onDesktop("launch -- dd if=/dev/zero of=/dev/null bs=400M count=1"), "--memory 300MiB")
}

// An X server blanks after ten idle minutes unless it is told not to.
func TestDesktopNeverBlanks(t *testing.T) {
	t.Parallel()
	settings := strings.Join(strings.Fields(shared.cli(t).createDesktop("--read-only").sh("xset q")), " ")
	mentions(t, settings, "timeout: 0 ")
	if strings.Contains(settings, "DPMS is Enabled") {
		t.Error("the screen can be switched off")
	}
}

func TestDesktopOutlivesTheDaemon(t *testing.T) {
	withScreens(t, func(t *testing.T, fh cli) {
		b := ownDaemon(t).on(fh.tier).createDesktop()
		b.redTerminal()
		b.desktop("type", "before\n")
		b.crash(t)
		b.desktop("type", "after\n")
		b.fileBecomes("typed", "before\nafter\n")
	})
}

func TestMemoryForkKeepsWindowsAndTabs(t *testing.T) {
	b := withMemory(t).createDesktop()
	b.browser("open data:text/html,page")
	b.browser("eval window.kept=42")
	window := b.redTerminal()
	b.desktop("type", "parent ")
	viewer := b.viewer(true)

	clone := b.fork("--memory")
	equal(t, clone.windows()[0].ID, window)
	clone.spot(red, "")
	clone.desktop("type", "clone "+awkward+"\n")
	clone.fileBecomes("typed", "parent clone "+awkward+"\n")
	equal(t, clone.browser("eval kept"), "42")
	b.desktop("type", "again\n")
	b.fileBecomes("typed", "parent again\n")
	viewer.ends()

	b.ok("pause", "--disk", b.id)
	b.spot(red, "")
}

func TestDesktopOnTheHostsNetworkIsItsOwn(t *testing.T) {
	t.Parallel()
	first, second := shared.cli(t).createDesktop("--network", "host"), shared.cli(t).createDesktop("--network", "host")
	first.redTerminal()
	equal(t, len(second.windows()), 0)

	conn, err := net.Dial("unix", "@/tmp/.X11-unix/X"+first.sh("echo ${DISPLAY#:}"))
	must(t, err)
	defer conn.Close()
	const refused = 0
	equal(t, sayAndHear(t, conn, "l\x00\x0b\x00\x00\x00\x00\x00\x00\x00\x00\x00", 1)[0], refused)
}
