package cli

import "testing"

func TestParsePlace(t *testing.T) {
	for text, want := range map[string]place{
		"dev:/a:b": {"dev", "/a:b"},
		"dev:":     {"dev", "."},
		"dev:-":    {"dev", "-"},
		"file":     {"", "file"},
		"./a:b":    {"", "./a:b"},
		"/a:b":     {"", "/a:b"},
		"dir/a:b":  {"", "dir/a:b"},
		":a":       {"", ":a"},
	} {
		if got := parsePlace(text); got != want {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}
