package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/ignore"
	"github.com/fumehood/fumehood/internal/snapshot"
	"github.com/fumehood/fumehood/internal/snapshot/diff"
	"github.com/fumehood/fumehood/internal/snapshot/disk"
	"github.com/fumehood/fumehood/internal/snapshot/object"
)

// maxHidden bounds the paths that --hide covers in ro and rw mounts, each with a mount.
const maxHidden = 500

func (b *Box) snapshots() (*snapshot.Store, error) { return b.manager.snapshots.Store(b.Tenant) }

func (b *Box) owners() disk.Owners {
	return disk.Owners{Privilege: b.manager.config.Privilege, UID: b.Root.UID, GID: b.Root.GID}
}

// copies has the place inside of each cow mount, by its volume.
func (b *Box) copies() map[string]string {
	copies := map[string]string{}
	for i, mount := range b.Spec.Mounts {
		if mount.Mode == api.CopyOnWrite {
			copies[driver.CowVolume(i)] = mount.Target
		}
	}
	return copies
}

// volumes names those that the sandbox may write to.
func (b *Box) volumes() []string {
	volumes := append(slices.Sorted(maps.Keys(b.copies())), driver.RootVolume)
	if b.Root.UsrMask != "" {
		volumes = append(volumes, driver.UsrVolume)
	}
	return volumes
}

// filesWith describes the sandbox's files when its upper layers are these.
func (b *Box) filesWith(upper snapshot.Trees) snapshot.Files {
	return snapshot.Files{Root: b.Root, Base: b.Base, Upper: upper, Copies: b.copies()}
}

// view is how files look from inside.
func (b *Box) view(files snapshot.Files) diff.State {
	images := b.manager.config.Images
	volume := func(name, target string) diff.Volume {
		return diff.Volume{Path: target, Trees: append(slices.Clone(files.Base[name]), files.Upper[name]), Owners: b.owners()}
	}
	root := volume(driver.RootVolume, "/")
	for _, layer := range files.Root.Layers {
		root.Folders = append(root.Folders, images.Path(layer))
	}
	state := diff.State{root}
	if files.Root.UsrMask != "" {
		usr := volume(driver.UsrVolume, "/usr")
		usr.Folders, usr.Public = []string{"/usr", images.Path(files.Root.UsrMask)}, true
		state = append(state, usr)
	}
	for _, name := range slices.Sorted(maps.Keys(files.Copies)) {
		project := volume(name, files.Copies[name])
		project.Project = true
		state = append(state, project)
	}
	return state
}

// covered lists the places where something is mounted that no snapshot has.
func (b *Box) covered() []string {
	places := append(b.toolPlaces(), "/proc", "/sys", "/dev")
	for _, mount := range b.Spec.Mounts {
		if mount.Mode != api.CopyOnWrite {
			places = append(places, mount.Target)
		}
	}
	for _, tmpfs := range b.Spec.Tmpfs {
		places = append(places, tmpfs.Target)
	}
	return places
}

// captureSources gives each new cow mount its base. The store must be held.
func (b *Box) captureSources(ctx context.Context) error {
	hidden, err := ignore.Compile(b.Spec.Hide)
	if err != nil {
		return err
	}
	for i, mount := range b.Spec.Mounts {
		volume := driver.CowVolume(i)
		if mount.Mode != api.CopyOnWrite || len(b.Base[volume]) > 0 {
			continue
		}
		store, err := b.snapshots()
		if err != nil {
			return err
		}
		captured, err := store.Sources.Capture(ctx, mount.Source, hidden, b.Root.UID, b.Root.GID)
		if err != nil {
			return err
		}
		if b.Base == nil {
			b.Base = map[string][]object.ID{}
		}
		b.Base[volume] = []object.ID{captured}
	}
	return nil
}

// unpackBase returns the folders that serve as each volume's further lower layers.
func (b *Box) unpackBase(ctx context.Context) (map[string][]string, error) {
	if len(b.Base) == 0 {
		return nil, nil
	}
	store, err := b.snapshots()
	if err != nil {
		return nil, err
	}
	defer store.Objects.Hold()()
	lowers := map[string][]string{}
	for volume, trees := range b.Base {
		for _, tree := range trees {
			folders, err := store.Layers.Unpack(ctx, tree, b.owners(), b.ID)
			if err != nil {
				return nil, err
			}
			lowers[volume] = append(lowers[volume], folders...)
		}
	}
	return lowers, nil
}

// findHidden lists what --hide names in the mounts that show the host's own files.
func (b *Box) findHidden() (paths []string, err error) {
	if len(b.Spec.Hide) == 0 {
		return nil, nil
	}
	hidden, err := ignore.Compile(b.Spec.Hide)
	for _, mount := range b.Spec.Mounts {
		if mount.Mode == api.CopyOnWrite || err != nil {
			continue
		}
		err = filepath.WalkDir(mount.Source, func(name string, entry fs.DirEntry, err error) error {
			relative, _ := filepath.Rel(mount.Source, name) // both are absolute
			switch {
			case errors.Is(err, fs.ErrNotExist), relative == ".":
				return nil
			case err == nil && !hidden(relative, entry.IsDir()):
				return nil
			}
			// A folder that cannot be listed may hold what should be hidden.
			if paths = append(paths, path.Join(mount.Target, relative)); len(paths) > maxHidden {
				return api.Errorf(api.TooLarge, "--hide matches more than %d paths in ro and rw mounts", maxHidden).WithHint("hide their folders, or mount with :cow")
			}
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
	}
	return paths, err
}
