package account_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/account"
)

func TestLookup(t *testing.T) {
	root := fstest.MapFS{
		"etc/passwd": {Data: []byte("root:x:0:0::/root:/bin/bash\n# a comment\napp:x:7:8::/srv:\n")},
		"etc/group":  {Data: []byte("app:x:8:app\nstaff:x:50:other,app\n")},
	}
	for spec, want := range map[string]string{
		"":          "{root 0 0 [0] /root /bin/bash}",
		"app":       "{app 7 8 [8 50] /srv /bin/sh}",
		"7":         "{app 7 8 [8 50] /srv /bin/sh}",
		"app:staff": "{app 7 50 [50] /srv /bin/sh}",
		"123:456":   "{ 123 456 [456] / /bin/sh}",
	} {
		if user, err := account.Lookup(root, spec); err != nil || fmt.Sprint(user) != want {
			t.Errorf("%q: got %v, %v; want %s", spec, user, err, want)
		}
	}
	for _, spec := range []string{"nobody", "app:nogroup", "-1", "65536", "99999999999999999999"} {
		if user, err := account.Lookup(root, spec); !errors.Is(err, api.Invalid) {
			t.Errorf("%q: got %v, %v; want a refusal", spec, user, err)
		}
	}
}
