// Package boot turns a process in fresh namespaces into a sandbox. It follows
// a [Plan] from the keeper and holds no policy of its own.
package boot

import "github.com/fumehood/fumehood/internal/wire"

// ProgramFD is the guest program itself, which boot inherits.
const ProgramFD = wire.ControlFD + 1

// Plan is carried out in the order of its fields.
type Plan struct {
	AsRoot   bool // become the namespace's root; until then the process is the keeper's user
	Root     Mount
	Steps    []Step // inside the new root, so no path can lead back to the host
	Hostname string
	// HostNetwork says that the network namespace is the host's, and to be left alone.
	HostNetwork bool
	CPUs        []int // processors to run on; all of them if empty
	Rlimits     []wire.Rlimit

	Landlock *Landlock
	Filter   []byte // a seccomp program, whose listener goes to the keeper with the reply
	// Capabilities are all that the process keeps, as a bit set.
	Capabilities uint64

	// Program is the path of what the process then becomes. If empty, it goes on
	// as the guest. A program has the control socket as its standard input.
	Program string
	Argv    []string
}

// Step makes one thing at Path, and any folders that lead to it.
type Step struct {
	Path string

	Mount  *Mount `json:",omitempty"`
	Folder bool   `json:",omitempty"` // an empty folder
	Link   string `json:",omitempty"` // a symbolic link to this
	Write  string `json:",omitempty"` // a file with this text
	Cover  string `json:",omitempty"` // a bind mount of this path of the new root
	Seal   bool   `json:",omitempty"` // and then make the mount at Path read-only
}

// Mount is one of: a tree that came with the plan, a path of the host, or a
// new file system.
type Mount struct {
	Tree    int      `json:",omitempty"` // position among the plan's descriptors, from 1
	Host    string   `json:",omitempty"`
	Type    string   `json:",omitempty"`
	Options []string `json:",omitempty"` // each KEY=VALUE
	Flags   int      `json:",omitempty"` // MOUNT_ATTR_*
}

// Landlock confines file access to the new root.
type Landlock struct {
	Handled uint64 // LANDLOCK_ACCESS_FS_* that are denied unless granted
	Granted uint64 // those that are granted beneath the root
	Scoped  uint64 // LANDLOCK_SCOPE_*
	// AllThreads says that the kernel can put every thread in one domain, from
	// ABI 8. Otherwise the guest starts afresh from the one thread that is in it.
	AllThreads bool
	Sockets    []string // sockets of the host that may be connected to
}

// AccessResolveUnix is Landlock's right, from ABI 9, to reach by its path a
// socket that was made outside the sandbox.
const AccessResolveUnix = 1 << 16

// Reply tells the keeper how boot went.
type Reply struct {
	Error string `json:",omitempty"`
	Path  string `json:",omitempty"` // of the step that failed
}
