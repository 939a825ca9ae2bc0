package trajectory

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func TestMaskText(t *testing.T) {
	for text, want := range map[string]string{
		"write to a.b+c@mail.example.org.":           "write to [e-mail].",
		"<jürgen@bücher.example>":                    "<[e-mail]>",
		"/in?user=a%40example.org&next=1":            "/in?user=[e-mail]&next=1",
		"4111111111111111,5555555555554444":          "[card],[card]",
		"pay 4111 1111 1111 1111 123 now":            "pay [card] 123 now",
		"2026 4111-1111-1111-1111.":                  "2026 [card].",
		"3782 822463 10005":                          "[card]",
		"?n=4111+1111+1111+1111":                     "?n=[card]",
		"?q=pay%204111%201111%201111%201111":         "?q=pay%20[card]",
		"カード4111111111111111です":                      "カード[card]です",
		"+1 (415) 555-0132, +442079460958":           "[phone], [phone]",
		"?to=%2B14155550132":                         "?to=[phone]",
		"(415) 555-0132, 415.555.0132, 415-555-0132": "[phone], [phone], [phone]",
		"020 7946 0958 or 01 99 00 12 34":            "[phone] or [phone]",
		"Phone: 4155550132; call me at 415 555 0132": "Phone: [phone]; call me at [phone]",
	} {
		if got := MaskText(text); got != want {
			t.Errorf("%q became %q, and not %q", text, got, want)
		}
	}
}

func TestMaskTextLeavesOrdinaryNumbers(t *testing.T) {
	for _, text := range []string{
		"click 640,480", "drag 200 300 1024 768", "X=1279,Y=799", "1920x1080+100+200", "+37.7749295 -122.4194155",
		"2026-12-25 19:50:41 +0100", "2026-12-25T19:50:41.123456789+01:00", "01-02-2026 10:30", "+2026-12-25 19:50", "call 2026-12-25",
		"1798228241 1798228241123 1798228241123456789", "4111111111111112", "0.4111111111111111", "a4111111111111111f",
		"192.168.100.200:8080", "v1.234.567.8901", "eslint@9.39.5", "user@host:~$", "@@ -100,200 +1000,2000 @@",
		"550e8400-e29b-41d4-a716-446655440000", "-rw-r--r-- 1 1000 1000 4155550132 Dec 25", "1,234,567,890.12",
	} {
		if got := MaskText(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func jsonOf(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestMaskReachesEveryFieldAndChangesNoneOfTheCallers(t *testing.T) {
	const mail = "a@example.org"
	entry := Entry{
		Text: "could not type hunter2 for " + mail, Thought: mail, Input: "echo " + mail,
		Desktop: []api.DesktopAction{
			{Type: api.DesktopType, Text: "hunter2\n"}, {Type: api.DesktopSetClipboard, Text: "copied"}, {Type: api.DesktopKey, Keys: "Shift+§"},
			{Type: api.DesktopWaitForText, Text: "Welcome " + mail, Window: mail}, {Type: api.DesktopLaunch, Argv: []string{mail}},
			{Type: api.DesktopClick, X: new(640), Y: new(480), Keys: "ctrl+s"},
		},
		Browser: []api.BrowserAction{
			{Type: api.BrowserFill, Text: "filled", Selector: mail}, {URL: mail, Script: mail, Files: []string{mail}},
			{State: &api.BrowserState{Cookies: []api.Cookie{{Value: "signed-in"}}}},
		},
		Denials:  []api.Denial{{Target: mail, Rule: mail, Hint: mail}},
		Changes:  []api.Change{{Path: "/" + mail}},
		Requests: []api.NetworkEvent{{URL: "http://shop.test/?p=hunter2&u=" + mail, Hint: mail, Error: mail}},
	}
	before := jsonOf(t, entry)
	masked := jsonOf(t, Mask(entry))
	if jsonOf(t, entry) != before {
		t.Error("the caller's entry has changed")
	}
	for _, private := range []string{"example.org", "hunter2", "copied", "filled", "§", "signed-in"} {
		if strings.Contains(masked, private) {
			t.Errorf("%q is still in %s", private, masked)
		}
	}
	for _, plain := range []string{`"x":640`, "ctrl+s", "Welcome [e-mail]", "could not type [typed]", "shop.test"} {
		if !strings.Contains(masked, plain) {
			t.Errorf("%q is gone from %s", plain, masked)
		}
	}
}

func TestMaskedArgumentsStayJSON(t *testing.T) {
	for input, want := range map[string]string{
		`{"content":"to\na\u0040example.org\n4111111111111111"}`: `{"content":"to\n[e-mail]\n[card]"}`,
		`{"action":"type", "text": "a \"b\"", "at":[640,480]}`:   `{"action":"type", "text": "[typed]", "at":[640,480]}`,
		`{"card":4111111111111111,"old_text":"stays"}`:           `{"card":"[card]","old_text":"stays"}`,
		`{"text":"cut sho`:                   `{"text":"[typed]"`,
		`{ mail a@example.org; } >/dev/null`: `{ mail [e-mail]; } >/dev/null`,
	} {
		if got := Mask(Entry{Input: input}).Input; got != want {
			t.Errorf("%s became %s, and not %s", input, got, want)
		}
	}
}

func TestMaskingATrajectoryCoversItsFacts(t *testing.T) {
	story := &Trajectory{Facts: [][2]string{{"state", "stopped: the model refused: ann@example.com"}}, Entries: []Entry{{Text: "ann@example.com"}}}
	if story.Mask(); strings.Contains(story.Facts[0][1]+story.Entries[0].Text, "ann@") {
		t.Errorf("got %+v", story)
	}
}
