package e2e

import (
	"image"
	"image/color"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func onBothTransports(t *testing.T, test func(t *testing.T, connect func(flags ...string) *mcpClient)) {
	t.Parallel()
	for name, connect := range map[string]func(cli, ...string) *mcpClient{"stdio": cli.mcpOnStdio, "http": cli.mcpOnHTTP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, func(flags ...string) *mcpClient { return connect(shared.cli(t), flags...) })
		})
	}
}

func TestMCPClientDrivesEveryToolAsRoot(t *testing.T) {
	onBothTransports(t, func(t *testing.T, connect func(...string) *mcpClient) {
		desktops <- struct{}{}
		t.Cleanup(func() { <-desktops })
		m := connect(slices.Concat(patient, words("--resolution 1600x1000 --max-file 1m"))...)
		equal(t, m.tools, words("browser desktop diff edit_file exec list_files python read_file rollback screenshot snapshot write_file"))
		equal(t, len(m.sandboxes()), 0)
		driveShellAndFiles(t, m)
		drivePython(t, m)
		driveScreen(t, m)
		driveTimeline(m)

		id := m.sandbox().id
		m.end()
		m.forgets(t, id)
		snapshots, err := m.client.Snapshots(t.Context())
		must(t, err)
		equal(t, slices.ContainsFunc(snapshots, func(s api.Snapshot) bool { return s.Sandbox == id }), false)
	})
}

func driveShellAndFiles(t *testing.T, m *mcpClient) {
	m.gives("exec", toolArgs{"command": "echo $((6*7)) in $PWD"}, "42 in /workspace", "[exit code 0]")
	long := m.gives("exec", toolArgs{"command": "seq 100000"}, "1\n2\n3\n", "bytes are left out", "\n100000\n")
	equal(t, len(long.Text) < 17_000, true)
	m.fails("exec", toolArgs{"command": "curl -sf http://api.test"}, "denied network", "api.test", "--allow api.test")
	m.fails("exec", toolArgs{"command": "true", "allow": "api.test"}, "allow")
	m.fails("exec", toolArgs{}, "command")

	m.gives("write_file", toolArgs{"path": "notes/a.txt", "content": "one\n二\n"})
	m.gives("edit_file", toolArgs{"path": "notes/a.txt", "old_text": "one", "new_text": "two"})
	equal(t, m.gives("read_file", toolArgs{"path": "notes/a.txt"}).Text, "two\n二\n")
	m.gives("list_files", toolArgs{}, "notes/")
	m.fails("read_file", toolArgs{"path": "/etc/passwd"}, "Error")
	m.fails("write_file", toolArgs{"path": "notes/a.txt", "content": strings.Repeat("x", 2<<20)}, "past the limit")
}

func drivePython(t *testing.T, m *mcpClient) {
	m.gives("python", toolArgs{"code": "from PIL import Image; x = 6; print('set')"}, "set")
	m.fails("python", toolArgs{"code": "x / 0"}, "ZeroDivisionError")
	equal(t, m.gives("python", toolArgs{"code": "x * 7"}).Text, "42")
	shown := m.gives("python", toolArgs{"code": "p = Image.new('RGB', (30, 20)); p.save('p.png'); p"})
	equal(t, onlyPicture(t, shown).Bounds().Size(), image.Pt(30, 20))
	equal(t, onlyPicture(t, m.gives("read_file", toolArgs{"path": "p.png"})).Bounds().Size(), image.Pt(30, 20))
	wide := m.gives("python", toolArgs{"code": "Image.new('1', (9000, 1))"}, "too large to show")
	equal(t, len(wide.Pictures), 0)
}

func onlyPicture(t *testing.T, result toolResult) image.Image {
	t.Helper()
	if len(result.Pictures) != 1 {
		t.Fatalf("got %d pictures with %q", len(result.Pictures), result.Text)
	}
	return result.Pictures[0]
}

func driveScreen(t *testing.T, m *mcpClient) {
	m.gives("write_file", toolArgs{"path": "events.html", "content": contentOf(t, "testdata/desktop/events.html")})
	tree := m.gives("browser", toolArgs{"action": "open", "url": "file:///workspace/events.html"}, `"Events"`, `textbox "Notes"`).Text
	notes := regexp.MustCompile(`\[(\w+)\] textbox`).FindStringSubmatch(tree)[1]
	m.gives("browser", toolArgs{"action": "fill", "ref": notes, "text": "緑"}, `= "緑"`)
	m.gives("desktop", toolArgs{"action": "windows"}, "Events")
	onlyPicture(t, m.gives("desktop", toolArgs{"action": "type", "text": "茶"}))
	onlyPicture(t, m.gives("browser", toolArgs{"action": "screenshot"}))

	// The screen is larger than its picture, whose pixels must still hit.
	var source, target image.Rectangle
	eventually(t, "the page is on the screen", func() bool {
		screen := onlyPicture(t, m.gives("screenshot", toolArgs{}, "1280x800"))
		source, target = patchOf(screen, color.RGBA{G: 255, B: 255, A: 255}), patchOf(screen, color.RGBA{R: 255, G: 255, A: 255})
		return !source.Empty() && !target.Empty()
	})
	m.gives("desktop", toolArgs{"action": "drag", "x": source.Min.X + 20, "y": source.Min.Y + 20, "to": []int{target.Min.X + 20, target.Min.Y + 20}})
	eventually(t, "the page has the text and the drop", func() bool {
		return strings.Contains(m.gives("browser", toolArgs{"action": "eval", "script": "text.value + seen.at(-1)"}).Text, `"緑茶drop cargo"`)
	})
	zoomed := onlyPicture(t, m.gives("screenshot", toolArgs{"region": []int{target.Min.X + 10, target.Min.Y + 10, 20, 10}}))
	equal(t, patchOf(zoomed, color.RGBA{R: 255, G: 255, A: 255}), image.Rect(0, 0, 1280, 640))

	m.fails("browser", toolArgs{"action": "open", "url": "http://shop.test"}, "--allow shop.test")
	m.fails("browser", toolArgs{"action": "export_state"}, "action")
	m.fails("desktop", toolArgs{"action": "drag", "x": 1, "y": 1}, "to")
}

func driveTimeline(m *mcpClient) {
	m.gives("snapshot", toolArgs{"name": "good"})
	m.gives("exec", toolArgs{"command": "echo bad >notes/a.txt; rm p.png"})
	m.gives("diff", toolArgs{"from": "good"}, "modified /workspace/notes/a.txt", "deleted /workspace/p.png")
	m.gives("diff", toolArgs{"from": "good", "paths": []string{"notes"}, "patch": true}, "-two\n", "+bad\n")
	m.fails("rollback", toolArgs{"ref": "nonesuch"}, "it has @0, good")
	undo := strings.Fields(m.gives("rollback", toolArgs{"ref": "good"}).Text)
	m.gives("read_file", toolArgs{"path": "notes/a.txt"}, "two")
	m.gives("rollback", toolArgs{"ref": strings.TrimSuffix(undo[len(undo)-1], ".")})
	m.gives("read_file", toolArgs{"path": "notes/a.txt"}, "bad")
}

func TestMCPCallsWaitForAPersonAndCanBeCancelledAsRoot(t *testing.T) {
	onBothTransports(t, func(t *testing.T, connect func(...string) *mcpClient) {
		shop := httpMock(t, "shop.test", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("bought")) })
		m := connect(shop.known("--tools", "shell", "--ask", shop.host())...)
		equal(t, m.tools, []string{"exec"})
		m.fails("python", toolArgs{"code": "1"}, "unknown tool")

		m.begin("exec", toolArgs{"command": "curl -s " + shop.url("/buy")})
		eventually(t, "the client is told", func() bool { return strings.Contains(m.log(), "progress: waiting for a person") })
		equal(t, len(shop.seen()), 0)
		notice := regexp.MustCompile(`fumehood approve (\w+)`)
		eventually(t, "the operator is told", func() bool { return notice.MatchString(m.log()) })
		m.ok("approve", notice.FindStringSubmatch(m.log())[1])
		mentions(t, m.answer().Text, "bought")

		b := m.sandbox()
		m.begin("exec", toolArgs{"command": "sleep 1000"})
		running := func() bool {
			jobs, err := b.Jobs(t.Context())
			must(t, err)
			return jobs[len(jobs)-1].Running && len(jobs) == 2
		}
		eventually(t, "the command runs", running)
		m.relay.send("cancel\n")
		equal(t, m.answer().Failed, true)
		eventually(t, "the command is killed", func() bool { return !running() })
		equal(t, b.job("2").Outcome.ExitCode, api.ExitSignaled+9)
		equal(t, b.job("2").Outcome.TimedOut, false)
	})
}
