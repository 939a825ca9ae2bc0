package seccomp

import "sync"

// Sandbox is the profile of a sandbox's own processes.
func Sandbox(hasWritableMount bool) *Profile {
	if hasWritableMount {
		return withWritableMount()
	}
	return standard()
}

// SetuidGuard is the profile of a kernel in user space that can write to a
// mount. That kernel has an allowlist of its own, so this allows all else.
var SetuidGuard = sync.OnceValue(func() *Profile { return newProfile(&Rule{Action: Allow}, setuid) })

var (
	standard          = sync.OnceValue(func() *Profile { return newProfile(&notListed, denied, absent, emulated, allowed) })
	withWritableMount = sync.OnceValue(func() *Profile { return newProfile(&notListed, setuid, denied, absent, emulated, allowed) })
)
