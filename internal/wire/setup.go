package wire

import (
	"fmt"
	"net/netip"
	"time"
)

// ControlFD is the socket that a guest inherits from its keeper. The first
// message on it is a [Setup], each later one is a [Control], and its end tells
// the guest to exit.
const ControlFD = 3

// Control carries a connection from a daemon, or else has LetGo.
type Control struct {
	// LetGo, if not zero, has the guest give up all that it holds of the host but
	// this socket, so that it can be saved. It answers with the same number.
	LetGo uint64 `json:"let_go,omitempty"`
	Error string `json:"error,omitempty"` // of an answer
}

// The arguments that the guest program is started with.
const (
	InitMode  = "init"  // make a sandbox of new namespaces, then serve
	ServeMode = "serve" // in a sandbox that is ready
	// StdinMode is ServeMode with the control socket as standard input, since
	// gVisor gives a restored program no other descriptor of the host.
	StdinMode    = "serve-stdin"
	SelfTestMode = "selftest" // as a command: check that ordinary calls work
)

// GuestEnv is the whole environment of a guest. It does little but wait, and
// its memory counts against the sandbox's.
var GuestEnv = []string{"GOMAXPROCS=1", "GOGC=50"}

// A guest starts with a lax timer slack. That calms Go's monitor thread, which
// otherwise wakes every 20 µs while the guest works and takes a seventh of its
// time. What the guest starts gets the kernel's usual.
const (
	GuestTimerSlack = uintptr(time.Millisecond)
	UsualTimerSlack = uintptr(50 * time.Microsecond)
)

// Setup is what a guest needs to know about its sandbox. A descriptor that
// comes with it is a cgroup's thread list, which commands must join.
type Setup struct {
	// Capabilities are the most that a command can hold, as a bit set.
	Capabilities uint64 `json:"capabilities"`
	// Rlimits apply to commands, and not to the guest.
	Rlimits []Rlimit `json:"rlimits,omitempty"`
	// OutputBudget is the memory for keeping output, past the least that each job needs.
	OutputBudget int64 `json:"output_budget"`
	// RefreshMeminfo says that /proc/meminfo is a plain file to keep current.
	RefreshMeminfo bool `json:"refresh_meminfo,omitempty"`
	// KillAt is the memory in use at which the guest must kill a process,
	// because its kernel will not.
	KillAt int64 `json:"kill_at,omitempty"`
	// AnnounceResize has the guest send SIGWINCH, because its kernel will not.
	AnnounceResize bool `json:"announce_resize,omitempty"`
	// CatchSignals says that its kernel does not shield a first process from them.
	CatchSignals bool `json:"catch_signals,omitempty"`
	// Chroot has the guest enter a copy of its own root. That changes nothing,
	// but a kernel makes no user namespace for a process in a chroot.
	Chroot bool `json:"chroot,omitempty"`
	// Savable says that its kernel may be saved, and restored elsewhere.
	Savable bool `json:"savable,omitempty"`
	// OwnAddresses are where a server may listen, beside loopback.
	OwnAddresses []netip.Addr `json:"own_addresses,omitempty"`
}

// Rlimit is an argument of setrlimit(2).
type Rlimit struct {
	Resource int    `json:"resource"`
	Soft     uint64 `json:"soft"`
	Hard     uint64 `json:"hard"`
}

// Meminfo is the text of a sandbox's /proc/meminfo. Its length never varies.
func Meminfo(total, free int64) string {
	var text []byte
	for _, line := range []struct {
		label string
		bytes int64
	}{
		{"MemTotal:", total}, {"MemFree:", free}, {"MemAvailable:", free},
		{"Buffers:", 0}, {"Cached:", 0}, {"SwapCached:", 0}, {"Active:", total - free}, {"Inactive:", 0},
		{"SwapTotal:", 0}, {"SwapFree:", 0}, {"AnonPages:", total - free}, {"Shmem:", 0}, {"SReclaimable:", 0},
	} {
		text = fmt.Appendf(text, "%-14s%12d kB\n", line.label, line.bytes>>10)
	}
	return string(text)
}
