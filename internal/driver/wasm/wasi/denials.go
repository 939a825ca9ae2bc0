package wasi

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

func (p *Process) deny(errno unix.Errno, name, rule, hint string) error {
	p.Host.Deny(api.Denial{Kind: api.DeniedFile, Target: strings.ToValidUTF8(fmt.Sprintf("%.255s", name), "?"), Rule: rule, Hint: hint})
	return errno
}

func (p *Process) denyOutside(name string, quietly bool) error {
	if quietly {
		return unix.ENOENT
	}
	return p.deny(unix.ENOENT, name, "mounts-only", "a module sees only its mounts; add --mount SRC:DST for that folder, with :rw to write to it")
}

func (p *Process) denyHidden(name string, quietly bool) error {
	if quietly {
		return unix.EACCES
	}
	return p.deny(unix.EACCES, name, "hide", "it is hidden, or holds what is; create the sandbox without the --hide that matches it")
}

func (p *Process) denySpecial(name string) error {
	return p.deny(unix.EACCES, name, "plain-files-only", "a module cannot open a device, a FIFO, a socket or a file of /proc; use --tier native")
}

func (p *Process) mayWrite(at place) error {
	switch {
	case at.mount == nil:
		_ = p.denyOutside(at.path, false)
		return unix.EROFS
	case at.mount.Mode != api.ReadWrite:
		return p.deny(unix.EROFS, at.path, "read-only-mount", "mount its folder with :rw")
	}
	return nil
}

// mayGrow keeps the reserve, if the open file is on the disk that has one.
func (p *Process) mayGrow(fd int, size int64) error {
	var fs unix.Statfs_t
	if err := unix.Fstatfs(fd, &fs); err != nil {
		return err
	}
	free := api.Size(fs.Bavail) * api.Size(fs.Bsize)
	if fs.Files > 0 { // a disk also fills with empty files
		free = min(free, api.Size(float64(fs.Ffree)/float64(fs.Files)*float64(fs.Blocks))*api.Size(fs.Bsize))
	}
	if free-p.View.Reserve >= api.Size(size) {
		return nil
	}
	// Two subvolumes of one disk differ in their ids, but not in their size.
	if kept := p.View.reservedBlocks; kept != 0 && kept != fs.Blocks {
		return nil
	}
	p.Host.Deny(api.Denial{
		Kind: api.DeniedDisk, Target: "the host's disk", Rule: "disk-reserve=" + p.View.Reserve.String(),
		Hint: "a write would have left less than the reserve free; free some space",
	})
	return unix.ENOSPC
}
