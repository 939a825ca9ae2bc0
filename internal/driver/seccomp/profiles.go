package seccomp

import "sync"

// Sandbox is the profile of a sandbox's own processes.
func Sandbox(hasWritableMount bool) *Profile { return sandboxProfiles[hasWritableMount]() }

// Guard is the profile of a kernel in user space. That kernel has an allowlist
// of its own, so this keeps only what it must not do to the host's files.
func Guard(hasWritableMount bool) *Profile { return guardProfiles[hasWritableMount]() }

var (
	sandboxProfiles = map[bool]func() *Profile{
		false: lazily(&notListed, denied, absent, reservations, emulated, allowed),
		true:  lazily(&notListed, setuid, denied, absent, reservations, emulated, allowed),
	}
	guardProfiles = map[bool]func() *Profile{
		false: lazily(&Rule{Action: Allow}, reservations, noListener),
		true:  lazily(&Rule{Action: Allow}, reservations, setuid, noListener),
	}
)

func lazily(fallback *Rule, lists ...[]Rule) func() *Profile {
	return sync.OnceValue(func() *Profile { return newProfile(fallback, lists...) })
}
