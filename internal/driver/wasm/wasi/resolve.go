package wasi

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

const (
	maxLinks = 40
	maxSteps = 512 // names in a path, with those of its links
)

// nullDevice is in no mount, and never opens the host's.
const nullDevice = "/dev/null"

// How a path is resolved.
const (
	followLast = 1 << iota // also WASI's flag for that
	// probing leaves a path outside the mounts unreported, since libraries look in many places.
	probing
)

// locate resolves the path that a call gives as a folder's descriptor, an address and a length.
func (p *Process) locate(fd, address, length uint32, how uint32) (place, error) {
	from, err := p.file(fd)
	if err != nil {
		return place{}, err
	}
	if from.kind != kindFolder {
		return place{}, unix.ENOTDIR
	}
	name, err := p.path(address, length)
	switch {
	case err != nil:
		return place{}, err
	case strings.HasPrefix(name, "/"), from.role == roleRoot && p.meansAbsolute(name):
		return p.resolve(name, how)
	case from.role == roleRoot:
		return p.resolve(p.Workdir+"/"+name, how)
	}
	return p.resolve(from.path+"/"+name, how)
}

func (p *Process) path(address, length uint32) (string, error) {
	if length > api.MaxPath {
		return "", unix.ENAMETOOLONG
	}
	name := string(p.at(address, length))
	if name == "" || strings.ContainsRune(name, 0) {
		return "", unix.ENOENT
	}
	return name, nil
}

var systemFolders = []string{"bin", "dev", "etc", "home", "lib", "mnt", "opt", "proc", "root", "run", "sbin", "srv", "sys", "tmp", "usr", "var"}

// meansAbsolute guesses what was asked of the root. WASI has no working directory,
// and its C library passes "/a" and "a" alike.
func (p *Process) meansAbsolute(name string) bool {
	first, _, deeper := strings.Cut(name, "/")
	switch {
	case p.KnowsWorkdir, p.View.place(p.Workdir).mount == nil && !p.View.leadsToMount(p.Workdir):
		return true
	case first == "." || first == "..":
		return false
	case p.View.leadsToMount("/" + first):
		return true
	}
	return deeper && slices.Contains(systemFolders, first) &&
		errors.Is(p.pinned(p.View.place(path.Join(p.Workdir, first)), func(int) error { return nil }), unix.ENOENT)
}

// resolve follows links as a kernel would if the view were all there is. It only
// decides: a link that appears later makes [Process.pin] fail.
func (p *Process) resolve(name string, how uint32) (place, error) {
	if path.Clean("/"+name) == nullDevice {
		return place{path: nullDevice}, nil
	}
	current, rest := "/", strings.Split(name, "/")
	for steps, links := 0, 0; len(rest) > 0; steps++ {
		next := path.Join(current, rest[0])
		rest = rest[1:]
		at := p.View.place(next)
		switch {
		case steps > maxSteps:
			return place{}, unix.ENAMETOOLONG
		case next == current || p.View.leadsToMount(next):
			current = next
			continue
		case at.mount == nil:
			return place{}, p.denyOutside(path.Join(next, path.Join(rest...)), how&probing != 0)
		}
		if err := p.checkCovered(at, how&probing != 0); err != nil {
			return place{}, err
		}
		if len(rest) == 0 && how&followLast == 0 {
			return at, nil
		}
		target, err := p.linkAt(at, len(rest) > 0)
		switch {
		case errors.Is(err, unix.ENOENT) && strings.Join(rest, "") == "": // it may be about to be made
			return at, nil
		case err != nil:
			return place{}, err
		case target == "":
			current = next
			continue
		case links == maxLinks:
			return place{}, unix.ELOOP
		case path.IsAbs(target):
			current = "/"
		}
		links, rest = links+1, append(strings.Split(target, "/"), rest...)
	}
	return p.View.place(current), nil
}

// linkAt returns where a link leads, or nothing for any other file.
func (p *Process) linkAt(at place, mustBeFolder bool) (target string, err error) {
	err = p.pinned(at, func(fd int) error {
		var stat unix.Stat_t
		switch err := unix.Fstat(fd, &stat); {
		case err != nil:
			return err
		case kindOf(stat.Mode) == kindLink:
			buffer := make([]byte, api.MaxPath)
			size, err := unix.Readlinkat(fd, "", buffer)
			target = string(buffer[:max(size, 0)])
			return err
		case mustBeFolder && kindOf(stat.Mode) != kindFolder:
			return unix.ENOTDIR
		}
		return nil
	})
	return target, err
}
