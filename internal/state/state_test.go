package state_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/internal/state"
)

func TestMigrate(t *testing.T) {
	db, err := state.Open(filepath.Join(t.TempDir(), "a name? #100%.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	const create, fill = `CREATE TABLE things (n)`, `INSERT INTO things VALUES (1)`
	for _, c := range []struct {
		steps   []string
		failure string
		rows    int
	}{
		{[]string{create}, "", 0},
		{[]string{create, fill, "nonsense"}, "to format 3", 0},
		{[]string{create, fill}, "", 1},
		{[]string{create, fill}, "", 1},
		{[]string{create}, "upgrade Fumehood", 1},
	} {
		err := state.Migrate(db, "things", c.steps...)
		if (err == nil) != (c.failure == "") || (err != nil && !strings.Contains(err.Error(), c.failure)) {
			t.Fatalf("%q: got %v, want %q", c.steps, err, c.failure)
		}
		var rows int
		if err := db.QueryRow(`SELECT count(*) FROM things`).Scan(&rows); err != nil || rows != c.rows {
			t.Fatalf("%q: %d rows, want %d: %v", c.steps, rows, c.rows, err)
		}
	}
}
