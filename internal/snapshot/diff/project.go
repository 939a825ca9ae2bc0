package diff

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/format/index"

	"github.com/fumehood/fumehood/internal/ignore"
	"github.com/fumehood/fumehood/internal/snapshot/object"
	"github.com/fumehood/fumehood/internal/snapshot/tree"
)

// Files past these sizes count as empty.
const (
	maxRules = 256 << 10
	maxIndex = 128 << 20
)

// A project is a volume where .gitignore applies. What is in .git is read from
// the captured source, as a change to it does not show.
type project struct {
	source  *View
	exclude ignore.Rules
	tracked []string // sorted

	hasExclude, hasTracked bool
}

// ignoring is what a folder passes on to what is in it.
type ignoring struct {
	rules    ignore.Rules
	hasRules bool
	ignored  bool // only what is tracked or named shows
	exempt   bool // it was named although ignored, so all shows
}

func openProject(objects object.Getter, volume Volume) (*project, error) {
	source, err := Open(objects, Volume{Trees: volume.Trees[:min(1, len(volume.Trees))]})
	return &project{source: source}, err
}

// judge reports whether a path shows, and whether anything beneath it may.
func (w *walker) judge(s *scope) (show, enter bool, err error) {
	isGit := path.Base(s.path) == ".git"
	if s.exempt = s.parent.exempt || (isGit && w.options.Git && !s.parent.ignored); s.exempt {
		return true, true, nil
	}
	isFolder := s.old.IsFolder() || s.new.IsFolder()
	if s.ignored = isGit || s.parent.ignored; !s.ignored {
		if s.ignored, err = w.project.matches(s, isFolder); !s.ignored || err != nil {
			return true, true, err
		}
	}
	itself, beneath, err := w.project.tracks(s.path)
	if err != nil {
		return false, false, err
	}
	// Whoever names a folder for the tracked files in it has not seen the others.
	if s.exempt = !beneath && slices.Contains(w.named, s.path); s.exempt {
		return true, true, nil
	}
	leads := slices.ContainsFunc(w.named, func(name string) bool { return Within(s.path, name) })
	return itself || beneath, beneath || leads, nil
}

// matches asks each .gitignore above a path, the nearest first.
func (p *project) matches(s *scope, isFolder bool) (bool, error) {
	for above := s.parent; above != nil; above = above.parent {
		if !above.hasRules {
			folder := above.new
			if !folder.IsFolder() {
				folder = above.old
			}
			file, err := folder.child(".gitignore", nil)
			if err == nil {
				above.rules, err = readRules(file)
			}
			if above.hasRules = true; err != nil {
				return false, err
			}
		}
		relative, _ := Beneath(above.path, s.path)
		if ignored, matched := above.rules.Match(relative, isFolder); matched {
			return ignored, nil
		}
	}
	if !p.hasExclude {
		file, err := p.source.Find(".git/info/exclude")
		if err == nil {
			p.exclude, err = readRules(file)
		}
		if p.hasExclude = true; err != nil {
			return false, err
		}
	}
	ignored, _ := p.exclude.Match(s.path, isFolder)
	return ignored, nil
}

func readRules(file *Node) (ignore.Rules, error) {
	if file == nil || file.Kind != tree.File || file.Size > maxRules {
		return nil, nil
	}
	text, err := file.readAll()
	return ignore.Parse(string(text)), err
}

// tracks reports whether the source's index has a path, or any beneath it.
func (p *project) tracks(relative string) (itself, beneath bool, err error) {
	if strings.Contains("/"+relative+"/", "/.git/") {
		return false, false, nil
	}
	if !p.hasTracked {
		file, err := p.source.Find(".git/index")
		if err == nil && file != nil && file.Kind == tree.File && file.Size <= maxIndex {
			p.tracked, err = trackedBy(file)
		}
		if p.hasTracked = true; err != nil {
			return false, false, err
		}
	}
	_, itself = slices.BinarySearch(p.tracked, relative)
	next, _ := slices.BinarySearch(p.tracked, relative+"/")
	return itself, next < len(p.tracked) && strings.HasPrefix(p.tracked[next], relative+"/"), nil
}

// indexes keeps a few that were read, as every step of a sandbox asks for the same.
var indexes = struct {
	sync.Mutex
	names map[indexKey][]string
}{names: map[indexKey][]string{}}

// The store is part of the key so that no tenant can time what another has.
type indexKey struct {
	objects object.Getter
	content object.ID
}

const maxIndexes = 16

func trackedBy(file *Node) ([]string, error) {
	key := indexKey{content: file.Content}
	if space, ok := file.view.objects.(*object.Space); ok {
		key.objects = space
	}
	indexes.Lock()
	names, has := indexes.names[key]
	indexes.Unlock()
	if has {
		return names, nil
	}
	data, err := file.readAll()
	if err != nil {
		return nil, err
	}
	names = decodeIndex(data)
	indexes.Lock()
	defer indexes.Unlock()
	for other := range indexes.names {
		if len(indexes.names) >= maxIndexes {
			delete(indexes.names, other)
		}
	}
	indexes.names[key] = names
	return names, nil
}

// decodeIndex returns the names that it can read: they come before the extensions,
// some of which the library refuses. The index may be anyone's work.
func decodeIndex(data []byte) (names []string) {
	var decoded index.Index
	defer func() {
		_ = recover()
		for _, entry := range decoded.Entries {
			names = append(names, entry.Name)
		}
		slices.Sort(names)
	}()
	_ = index.NewDecoder(&boundedIndex{Reader: bytes.NewReader(data), decoded: &decoded}).Decode(&decoded)
	return nil
}

// boundedIndex ends an index whose names, each made from the one before, grow without end.
type boundedIndex struct {
	*bytes.Reader
	decoded       *index.Index
	counted, size int
}

func (b *boundedIndex) Read(into []byte) (int, error) {
	for ; b.counted < len(b.decoded.Entries); b.counted++ {
		b.size += len(b.decoded.Entries[b.counted].Name)
	}
	if b.size > maxIndex {
		return 0, bytes.ErrTooLarge
	}
	return b.Reader.Read(into)
}
