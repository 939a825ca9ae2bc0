package sandbox

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/policy"
)

// resolveTools holds the tools' mounts to the rules of any other.
func (m *Manager) resolveTools(spec *api.Spec) error {
	spec.Tools = slices.Clone(spec.Tools)
	for i, tool := range spec.Tools {
		lent := api.Spec{Mounts: tool.Mounts}
		if err := m.resolveMounts(&lent); err != nil {
			return err
		}
		spec.Tools[i].Mounts = lent.Mounts
	}
	return nil
}

// loans returns what is made in the sandbox for its tools. The host image has
// those in /usr already, and shows only what everyone may read of them.
func (b *Box) loans() (mounts []api.Mount, links map[string]string) {
	if len(b.Spec.Tools) == 0 {
		return nil, nil
	}
	inImage := func(name string) bool { return b.Root.UsrMask != "" && policy.Within(name, "/usr") }
	mounts = slices.DeleteFunc(policy.ToolMounts(&b.Spec), func(mount api.Mount) bool { return inImage(mount.Target) })
	links = map[string]string{}
	for _, tool := range b.Spec.Tools {
		maps.Copy(links, tool.Links)
	}
	maps.DeleteFunc(links, func(link, _ string) bool {
		return inImage(link) || slices.ContainsFunc(mounts, func(mount api.Mount) bool { return policy.Within(link, mount.Target) })
	})
	return mounts, links
}

// toolPlaces lists the paths inside at which there is something lent.
func (b *Box) toolPlaces() []string {
	mounts, links := b.loans()
	places := slices.Sorted(maps.Keys(links))
	for _, mount := range mounts {
		places = append(places, mount.Target)
	}
	return places
}

// lendTools adds the tools to a start. What to hide is looked for at each.
func (b *Box) lendTools(spec *driver.Spec) error {
	if len(b.Spec.Tools) == 0 {
		return nil
	}
	mounts, links := b.loans()
	// After the others, since a cow mount's volume is named by its index.
	spec.Mounts, spec.Links, spec.Lent = slices.Concat(spec.Mounts, mounts), links, b.toolPlaces()
	for _, private := range privateFiles(b.Spec.Tools) {
		for _, mount := range mounts {
			if relative, err := filepath.Rel(mount.Source, private); err == nil && filepath.IsLocal(relative) && relative != "." {
				spec.Withheld = append(spec.Withheld, path.Join(mount.Target, relative))
			}
		}
	}
	if len(spec.Withheld) > maxHidden {
		return api.Errorf(api.TooLarge, "the tools have more than %d paths to hide", maxHidden)
	}
	return nil
}

// privateFiles returns the real path of each file that a tool says to hide. A
// link among them stands for what it leads to, which may be in another mount.
func privateFiles(tools []api.Tool) (files []string) {
	for _, tool := range tools {
		for _, mount := range tool.Mounts {
			for _, pattern := range tool.Hide {
				matches, _ := fs.Glob(os.DirFS(mount.Source), pattern) // the pattern was checked
				for _, match := range matches {
					if file, err := filepath.EvalSymlinks(filepath.Join(mount.Source, match)); err == nil {
						files = append(files, file)
					}
				}
			}
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}
