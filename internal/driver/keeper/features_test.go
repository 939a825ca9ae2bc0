package keeper

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

func TestAHostWithoutNamespacesIsToldItsFix(t *testing.T) {
	const apparmor = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	for _, c := range []struct {
		host    string
		failure error
		files   map[string]string
		fix     string
		remedy  api.Remedy
	}{
		{"Ubuntu 24.04", unix.EACCES, map[string]string{apparmor: "1"}, "userns,", api.AllowInAppArmor},
		{"Docker on Ubuntu", unix.EPERM, map[string]string{apparmor: "1", "/.dockerenv": ""}, "seccomp=unconfined", ""},
		{"WSL 1", unix.EINVAL, map[string]string{"/proc/sys/kernel/osrelease": "4.4.0-19041-Microsoft"}, "--set-version", ""},
		{"hardened Debian", unix.EPERM, map[string]string{"/proc/sys/kernel/unprivileged_userns_clone": "0"}, "unprivileged_userns_clone=1", ""},
		{"a limit of zero", unix.ENOSPC, nil, "max_user_namespaces", ""},
		{"anything else", unix.EINVAL, map[string]string{apparmor: "0"}, "CONFIG_USER_NS", ""},
	} {
		lack := diagnoseNamespaces(c.failure, func(path string) (string, bool) {
			text, exists := c.files[path]
			return text, exists
		})
		if !strings.Contains(lack.Fix, c.fix) || lack.Remedy != c.remedy || lack.Cause == "" {
			t.Errorf("%s: got %+v", c.host, lack)
		}
	}
}
