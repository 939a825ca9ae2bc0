package e2e

import (
	"image/color"
	"path/filepath"
	"strings"
	"testing"
)

func TestTimelinePageAsRoot(t *testing.T) {
	t.Parallel()
	desktops <- struct{}{}
	t.Cleanup(func() { <-desktops })
	b := shared.cli(t).createDesktop("--checkpoint", "step")
	b.attempt(`echo "<script>document.title='ran'</script>" | tee note; echo a@example.org; curl -sf http://api.test`)
	b.try("exec", b.id, "--", "nonesuch")
	desk := b.screenshot("--size 640x400").At(10, 10)
	b.desktop("click 200 100")
	b.desktop("type hunter2")
	b.screenshot("--size 640x400")

	file := filepath.Join(t.TempDir(), "page.html")
	b.ok("timeline", b.id, "--html", file)
	page := contentOf(t, file)
	mentions(t, page, "a@example.org\n", "hunter2", "/workspace/note", "--allow api.test", "exit code 22", "nonesuch", `<circle cx="100" cy="50"`)
	equal(t, strings.Count(page, "data:image/png"), 1)
	masked := b.ok("timeline", b.id, "--html", "--mask")
	equal(t, strings.Contains(masked, "hunter2") || strings.Contains(masked, "a@example.org"), false)
	b.refuses(words("timeline --html --jsonl", b.id), "--html goes with none")
	b.refuses(words("timeline nonesuch --html", file), "nonesuch")

	// The page's policy must let its own style and pictures through, and nothing else.
	b.write("page.html", contentOf(t, file))
	b.browser("open file:///workspace/page.html")
	equal(t, b.browser("eval", "[document.title, document.scripts.length, getComputedStyle(document.querySelector('article')).display]"),
		`["`+b.id+` · Fumehood",0,"flex"]`)
	mentions(t, b.browser("eval", "fetch('data:,').catch(() => 'refused')"), "refused")
	b.browser("eval", "document.querySelector('.before').scrollIntoView()")
	b.spot(color.RGBAModel.Convert(desk).(color.RGBA), "")
}
