package snapshot

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/image"
	"github.com/fumehood/fumehood/internal/snapshot/object"
	"github.com/fumehood/fumehood/internal/state"
)

// firstFormat returns a library of the rows that the first release wrote.
func firstFormat(t *testing.T) *Library {
	t.Helper()
	db, dbErr := state.Open(filepath.Join(t.TempDir(), "db"))
	dump, dumpErr := os.ReadFile("testdata/format1.sql")
	if err := errors.Join(dbErr, dumpErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	_, err := db.Exec(string(dump))
	if err := errors.Join(err, migrate(db)); err != nil {
		t.Fatal(err)
	}
	return &Library{config: Config{DB: db}}
}

func TestTheFirstFormatStillOpens(t *testing.T) {
	want := &Record{
		Snapshot: api.Snapshot{
			ID: "00000000000000a1", Name: "ready", Kind: api.WithMemory, Sandbox: "box", SandboxName: "dev", Step: 3,
			Image: "host", Tier: api.GVisor, Added: 512, CreatedAt: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
		},
		Files: Files{
			Root: image.Root{Ref: "host", Digest: "sha256:d", Layers: []string{"l"}, UsrMask: "m", Programs: "p", User: "user", UID: 1000, GID: 1000, Workdir: "/workspace", Env: []string{"A=b"}},
			Base: map[string][]object.ID{"cow0": {{1}}}, Upper: Trees{"root": {2}}, Copies: map[string]string{"cow0": "/workspace"},
		},
		Tenant: "a", Memory: object.ID{3},
	}
	if got, err := firstFormat(t).Find("a", "box", "ready"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestATenantFindsOnlyItsOwn(t *testing.T) {
	l := firstFormat(t)
	for _, ref := range []string{"ready", "00000000000000a1"} {
		for _, sandbox := range []string{"", "box"} {
			if _, err := l.Find("b", sandbox, ref); !errors.Is(err, api.NotFound) {
				t.Errorf("%s in %q: got %v", ref, sandbox, err)
			}
		}
	}
	if listed, err := l.List("b", ""); len(listed) > 0 || err != nil {
		t.Errorf("got %v and %v", listed, err)
	}
}
