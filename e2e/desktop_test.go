package e2e

import (
	"context"
	"image"
	"image/color"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

const awkward = "Žß漢字🙂<"

var cyan, yellow = color.RGBA{G: 255, B: 255, A: 255}, color.RGBA{R: 255, G: 255, A: 255}

func TestDesktopDrivesChromium(t *testing.T) {
	withScreens(t, func(t *testing.T, fh cli) {
		b := fh.createDesktop()
		b.copyIn("events.html")
		b.browser("open file:///workspace/events.html")
		notes := b.element("Notes").Ref
		text := func() string { return decode[string](t, b.browser("eval text.value")) }
		if window := b.windows()[0]; !window.Maximized || window.Width != 1280 {
			t.Errorf("the browser is not maximised: %+v", window)
		}

		b.part("Typing", func(t *testing.T, b box) {
			b.desktop("click", notes)
			b.desktop("type --", strings.Repeat(awkward, 100))
			becomes(t, text, strings.Repeat(awkward, 100))
			b.browser("eval seen.length=0")
		})
		b.part("Keys", func(_ *testing.T, b box) {
			for _, key := range words("cmd ENTER Page_Down ArrowLeft shift+a") {
				b.desktop("key", key)
			}
			b.refuses(b.onDesktop("key nokey"), "nokey")
			b.pageSaw("key Meta", "key Enter", "key PageDown", "key ArrowLeft", "key shift+Shift", "key shift+A")
		})
		b.part("Clipboard", func(t *testing.T, b box) {
			b.desktop("set-clipboard --", "pasted "+awkward)
			b.browser("eval text.value=''")
			b.desktop("key ctrl+v")
			becomes(t, text, "pasted "+awkward)
			b.browser("eval text.value='copied',text.select()")
			b.desktop("key ctrl+c")
			eventually(t, "the clipboard has it", func() bool { return b.desktop("get-clipboard") == "copied" })
			b.browser("eval text.value='',seen.length=0")
		})
		b.part("CancelReleases", func(t *testing.T, b box) {
			ctx, cancel := context.WithCancel(t.Context())
			ended := make(chan error)
			go func() {
				_, err := b.Desktop().Do(ctx, api.DesktopAction{Type: api.DesktopKey, Keys: "ctrl", Duration: api.Duration(2 * patience)})
				ended <- err
			}()
			b.pageSaw("key ctrl+Control")
			cancel()
			equal(t, <-ended, context.Canceled)
			b.desktop("type a")
			b.pageSaw("key a")

			b.desktop("key-down ctrl")
			b.refuses(b.onDesktop("click 1280 5"), "1280,5", "1280x800")
			b.desktop("type b")
			b.desktop("key-down shift")
			b.desktop("release")
			b.desktop("key c")
			b.pageSaw("key ctrl+Control", "key b", "key shift+Shift", "key c")
			equal(t, text(), "abc")
			mentions(t, b.ok("timeline", b.id), "canceled")
		})
		b.part("CornersAtHalfSize", func(_ *testing.T, b box) {
			for _, corner := range []color.RGBA{{R: 255, A: 255}, {G: 255, A: 255}, {B: 255, A: 255}, {R: 255, B: 255, A: 255}} {
				b.desktop("click --size 640x400 " + b.spot(corner, "--size 640x400"))
			}
			b.pageSaw("down 0 nw x1", "down 0 ne x1", "down 0 sw x1", "down 0 se x1")
		})
		b.part("Mouse", func(_ *testing.T, b box) {
			target := b.spot(yellow, "")
			b.desktop("click --count 3 " + target)
			b.desktop("click --button right --hold shift")
			b.desktop("scroll 0 1")
			b.pageSaw("down 0 target x1", "down 0 target x2", "down 0 target x3", "key shift+Shift", "down shift+2 target x1", "wheel 0,1")
			b.desktop("scroll -1 0")
			b.pageSaw("wheel -1,0")
		})
		b.part("Drag", func(_ *testing.T, b box) {
			b.browser("reload")
			b.desktop("drag " + b.spot(cyan, "") + " " + b.spot(yellow, ""))
			b.pageSaw("down 0 source x1", "drop cargo")
		})
		b.part("Waits", func(t *testing.T, b box) {
			long := api.Duration(patience)
			reply, err := b.Desktop().Do(t.Context(), api.DesktopAction{Type: api.DesktopClick, Ref: b.element("Later").Ref},
				api.DesktopAction{Type: api.DesktopWaitForChange, Timeout: long}, api.DesktopAction{Type: api.DesktopWaitForText, Text: "It came late", Timeout: long},
				api.DesktopAction{Type: api.DesktopSettle, Timeout: long}, api.DesktopAction{Type: api.DesktopScreenshot, Shot: api.Shot{Marks: true}})
			must(t, err)
			mentions(t, reply.Results[4].Text, `button "It came late"`)
			if plain := b.ok(b.onDesktop("screenshot -o -")...); plain == string(reply.Results[4].Picture.Data) || reply.Results[3].Restless {
				t.Error("the screen did not settle, or no marks were drawn")
			}
			b.refuses(b.onDesktop("wait-for-text --timeout 100ms never"), `"never"`, "100ms")
		})
		equal(t, b.diff(), "added /workspace/events.html")
		equal(t, b.events(api.Lookup), []api.NetworkEvent{})
	})
}

func TestDesktopDrivesXtermAndGTK(t *testing.T) {
	withScreens(t, func(_ *testing.T, fh cli) {
		b := fh.createDesktop("--resolution", "1024x768")
		terminal := b.launch("xterm", "-T", "Terminal", "-e", "cat >typed")
		b.copyIn("form.py")
		form := b.launch("python3", "form.py")

		b.part("GTK", func(t *testing.T, b box) {
			b.desktop("focus terminal")
			greet := b.element("Greet").Ref
			b.desktop("click", b.element("Name").Ref)
			b.piping(awkward).ok(b.onDesktop("type --delay 1ms")...)
			b.desktop("click", greet)
			b.desktop("drag " + centre(*b.element("Source").Bounds) + " " + centre(*b.element("Target").Bounds))
			b.fileBecomes("seen", "greet "+awkward+"\ndrop cargo\n")
			mentions(t, b.desktop("tree --window greeter"), "["+greet+`] button "Greet"`, `"Name" = "`+awkward+`"`)
		})
		b.part("Xterm", func(_ *testing.T, b box) {
			b.desktop("focus", terminal)
			b.desktop("type --", strings.Repeat(awkward+"\n", 100))
			b.fileBecomes("typed", strings.Repeat(awkward+"\n", 100))
		})
		b.part("Windows", func(t *testing.T, b box) {
			b.desktop("move-window " + form + " 100 120")
			b.desktop("resize-window " + form + " 500x400")
			b.desktop("focus", form)
			windows := b.windows()
			equal(t, []string{windows[0].ID, windows[1].ID}, []string{form, terminal})
			equal(t, windows[0].Rect, api.Rect{X: 100, Y: 120, Width: 500, Height: 400})
			equal(t, decode[[]api.Window](t, b.desktop("windows --json --size 512x384"))[0].Rect, api.Rect{X: 50, Y: 60, Width: 250, Height: 200})
			equal(t, b.screenshot("--window "+form).Bounds(), image.Rect(0, 0, 500, 400))
			b.desktop("close --timeout 2m", form)
			b.refuses(b.onDesktop("focus", form), form)
			b.refuses(b.onDesktop("launch -- no-such-program"), "no-such-program", "not found")
			b.refuses(b.onDesktop("launch -- sh -c", "echo broken >&2; exit 3"), "broken", "3")
		})
		b.part("Screenshots", func(t *testing.T, b box) {
			b.desktop("move 10 10")
			corner := "--region 0,0,40,30"
			equal(t, b.screenshot(corner).Bounds(), image.Rect(0, 0, 40, 30))
			equal(t, b.screenshot(corner+" --size 400x300").Bounds(), image.Rect(0, 0, 400, 300))
			if b.desktop("screenshot -o - "+corner) == b.desktop("screenshot -o - --pointer "+corner) {
				t.Error("the pointer is not drawn")
			}
			file := filepath.Join(t.TempDir(), "screen.jpg")
			b.desktop("resize 1600x900 --settle -o", file)
			equal(t, contentOf(t, file)[:2], "\xff\xd8")
			equal(t, pictureOf(t, contentOf(t, file)).Bounds(), image.Rect(0, 0, 1600, 900))
			equal(t, pictureOf(t, b.http("GET", "/v1/sandboxes/"+b.id+"/screenshot", "").Body).Bounds(), image.Rect(0, 0, 1600, 900))
			b.desktop("click 1599 899")
			equal(t, b.desktop("screen"), "1600x900, pointer at 1599 899")
		})
	})
}

func TestDesktopNamesBadInput(t *testing.T) {
	t.Parallel()
	fh := shared.cli(t)
	fh.refuses(words("create --resolution 99999x5"), "99999x5")
	fh.refuses(words("create --resolution wide"), "wide")
	plain := fh.create()
	plain.refuses(plain.onDesktop("click 1 1"), "no desktop", "--desktop")
	fh.refuses(words("create --desktop --env PATH=/nowhere"), "tigervnc-standalone-server")

	b := fh.createDesktop()
	for line, named := range map[string]string{
		"click -1 5": "-1,5", "move 5 800": "5,800", "click 640 5 --size 640x400": "640x400", "drag 1 1 5000 1": "5000,1", "click e999": "e999",
		"click 1 1 --button third": "third", "resize 10x10": "10x10", "focus nothing": "nothing", "scroll 0 5000": "5000", "key ctrl+": "ctrl+",
		"click --settle -2 5":                    "-2,5",
		"screenshot -o - --region 1200,0,100,10": "1200,0,100,10", "screenshot -o - --size 9000x9000": "9000x9000", "screenshot -o /no/such/a.png": "/no/such",
	} {
		b.refuses(b.onDesktop(line), named)
	}
	b.piping(strings.Repeat("<", int(api.MaxText))).ok(b.onDesktop("set-clipboard")...)
	b.piping(strings.Repeat("<", int(api.MaxText)+1)).refuses(b.onDesktop("set-clipboard"), "1MiB")
	b.desktop("move 7 7")
	b.piping(`[{"type":"move","x":1,"y":1},{"type":"key","text":"a"}]`).refuses(b.onDesktop("batch"), "action 2 of 2", "takes no text")
	equal(t, b.desktop("screen"), "1280x800, pointer at 7 7")
	b.piping(`[{"type":"move","x":1,"y":1},{"type":"click","x":1,"y":900},{"type":"move","x":2,"y":2}]`).refuses(b.onDesktop("batch"), "action 2 of 3", "1,900")
	equal(t, b.desktop("screen"), "1280x800, pointer at 1 1")
}

func TestDesktopStepsKeepEachFrameOnce(t *testing.T) {
	t.Parallel()
	b := shared.cli(t).createDesktop("--keep-frames", "16k")
	shoot := func(size string) string { return b.ok(b.onDesktop("screenshot -o - --size " + size)...) }
	first := shoot("100x100")
	shoot("100x100")
	b.desktop("click 3 4")
	steps, err := b.Timeline(t.Context())
	must(t, err)
	equal(t, steps[0].Frames, steps[1].Frames)
	equal(t, steps[2].Desktop, []api.DesktopAction{{Type: api.DesktopClick, X: new(3), Y: new(4)}})
	equal(t, b.ok(b.onDesktop("frame -o -", steps[0].Frames[0])...), first)
	mentions(t, b.ok("timeline", b.id), "click 3,4", steps[0].Frames[0])
	kept := func() int {
		files, _ := filepath.Glob(filepath.Join(b.home, "sandboxes", b.id, "frames", "*"))
		return len(files)
	}
	equal(t, kept(), 1)

	for _, size := range words("101x100 102x100 103x100 104x100") {
		shoot(size)
	}
	equal(t, kept(), 4)
	b.refuses(b.onDesktop("frame -o -", steps[0].Frames[0]), "--keep-frames")
}
