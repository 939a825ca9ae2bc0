package daemon

import "testing"

func TestRangeStart(t *testing.T) {
	const table = "meg:100000:65536\nme:200000:1000\nme:300000:65536\n1001:400000:65535\n"
	for name, want := range map[string]int{"me": 300000, "1001": 400000, "m": 0} {
		if got := rangeStart(table, []string{name}); got != want {
			t.Errorf("%s: got %d, want %d", name, got, want)
		}
	}
}
