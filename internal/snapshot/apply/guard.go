package apply

import (
	"errors"
	"path"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/snapshot/diff"
	"github.com/fumehood/fumehood/internal/snapshot/tree"
)

// A guard remembers what a plan has found out about the host's repositories.
type guard struct {
	bare     map[string]bool // by folder: git would take it for a repository
	executed []string        // folded paths of hooks and settings outside .git
}

// fold spells a path so that names which some file system takes for one are equal.
func fold(relative string) string {
	names := strings.Split(relative, "/")
	for i, name := range names {
		name, _, _ = strings.Cut(name, ":") // a stream, on NTFS
		name = strings.Map(func(r rune) rune {
			if unicode.Is(unicode.Cf, r) { // HFS+ passes over these
				return -1
			}
			return unicode.ToLower(unicode.ToUpper(r))
		}, name)
		if name == "git~1" {
			name = ".git"
		}
		if name = strings.TrimRight(name, ". "); name != "" {
			names[i] = name
		}
	}
	return strings.Join(names, "/")
}

// passOverGit holds back what is in a .git, and reports whether a path is. Any git
// command changes much there, so only what could run is reported by its own name.
func (p *plan) passOverGit(name string, after *diff.Node) bool {
	folded := strings.Split(fold(name), "/")
	at := slices.Index(folded, ".git")
	if at < 0 {
		return false
	}
	inside, base := folded[at+1:], folded[len(folded)-1]
	settings := base == "config" || base == "config.worktree" || base == "commondir"
	hook := slices.Contains(inside, "hooks") && !after.IsFolder() && !strings.HasSuffix(base, ".sample")
	repository := strings.Join(strings.Split(name, "/")[:at+1], "/")
	switch {
	case len(inside) == 0 || settings || hook:
		p.holdBack(name, "git on the host would run it, or take settings from it")
	case p.request.Ignored || path.Base(repository) != ".git" || slices.ContainsFunc(p.named, func(named string) bool { return diff.Within(repository, named) }):
		if last := len(p.heldBack) - 1; last < 0 || p.heldBack[last].Path != path.Join(p.Now.Path, repository) {
			p.holdBack(repository, "git's own files; bring commits over as a branch")
		}
	}
	return true
}

// objection says why a change is not to be applied, if it is not.
func (p *plan) objection(name string, before, after *diff.Node, named bool) (string, error) {
	switch {
	case p.isHidden(name, after.IsFolder() || before.IsFolder()):
		return "the path is hidden from the sandbox", nil
	case strings.HasPrefix(fold(name), stagePrefix):
		return "the name is one that apply itself uses", nil
	case after != nil && (after.Kind == tree.Fifo || after.Kind == tree.Socket):
		return "pipes and sockets are not applied", nil
	case named:
		return "", nil
	case after != nil && after.Kind == tree.Symlink && p.leadsOut(name, after.Target):
		return "the link leads out of what the sandbox was given", nil
	}
	folder := "."
	for part := range strings.SplitSeq(name, "/") {
		bare, err := p.survey(folder)
		if err != nil {
			return "", err
		}
		// The rest of a source is not held back for a few names at its top.
		if bare && (folder != "." || slices.Contains(repositoryNames, fold(part))) {
			return "git on the host would take its folder for a repository, and use the hooks and settings there", nil
		}
		folder = path.Join(folder, part)
	}
	folded := fold(name)
	if slices.ContainsFunc(p.guard.executed, func(executed string) bool {
		if executed == "." { // hooks lie at the very top
			return !strings.ContainsAny(folded, "/.")
		}
		return diff.Within(executed, folded) || (diff.Within(folded, executed) && after != nil && after.Kind == tree.Symlink)
	}) {
		return "git on the host would run it, or take settings from it", nil
	}
	return "", nil
}

func (p *plan) isHidden(name string, folder bool) bool {
	for ; p.Hidden != nil && name != "."; name, folder = path.Dir(name), true {
		if p.Hidden(name, folder) {
			return true
		}
	}
	return false
}

func (p *plan) leadsOut(name, target string) bool {
	// After a name, which may be a link, ".." could lead anywhere.
	descended := false
	for part := range strings.SplitSeq(target, "/") {
		if part == ".." && descended {
			return true
		}
		descended = descended || (part != ".." && part != "." && part != "")
	}
	reached := path.Join(path.Dir(name), target)
	if path.IsAbs(target) || diff.Within("..", reached) || p.isHidden(reached, true) || slices.Contains(strings.Split(fold(reached), "/"), ".git") {
		return true
	}
	// Through another link of the sandbox's, it could reach what was just ruled out.
	for folder := path.Dir(reached); folder != "."; folder = path.Dir(folder) {
		if node, err := p.now.Find(folder); err != nil || (node != nil && node.Kind == tree.Symlink) {
			return true
		}
	}
	// It may pass through a link of the host's own. This only looks.
	fd, err := unix.Openat2(p.source.top, reached, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH})
	if err == nil {
		unix.Close(fd)
	}
	return errors.Is(err, unix.EXDEV)
}

var repositoryNames = []string{"head", "objects", "refs", "commondir", "config", "config.worktree", "hooks", "info", "modules", "worktrees"}

// survey reports whether a folder could look like a bare repository, with what the
// host and the sandbox have in it together. It notes what a repository there runs.
func (p *plan) survey(folder string) (bool, error) {
	if bare, known := p.guard.bare[folder]; known {
		return bare, nil
	}
	names, err := p.source.names(folder)
	if err != nil {
		return false, err
	}
	if folder == "." || slices.Contains(names, ".git") {
		executed, err := executedByGit(p.ctx, p.source, folder)
		if err != nil {
			return false, err
		}
		p.guard.executed = append(p.guard.executed, executed...)
	}
	node, err := p.now.Find(folder)
	if err != nil {
		return false, err
	}
	children, err := node.Children()
	for _, child := range children {
		names = append(names, child.Name)
	}
	has := map[string]bool{}
	for _, name := range names {
		has[fold(name)] = true
	}
	if p.guard.bare == nil {
		p.guard.bare = map[string]bool{}
	}
	p.guard.bare[folder] = has["head"] && (has["commondir"] || (has["objects"] && has["refs"]))
	return p.guard.bare[folder], err
}
