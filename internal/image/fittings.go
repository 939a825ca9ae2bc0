package image

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"slices"

	"github.com/fumehood/fumehood/internal/store"
)

// Fittings are what an OCI image expects its runtime to supply, as Docker does.
// Having the mount points in a layer keeps them out of a sandbox's own writes.
var (
	fittedFolders = []string{"proc", "sys", "dev"}
	fittedFiles   = []string{"etc/hosts", "etc/hostname", "etc/resolv.conf"} // the host image's
)

// fittingsID changes with what the layer holds.
var fittingsID = func() string {
	parts := slices.Concat([]string{"fittings"}, fittedFolders, fittedFiles)
	for _, name := range fittedFiles {
		content, _ := madeUp.ReadFile(name) // building the layer reports a missing one
		parts = append(parts, string(content))
	}
	return store.ID(parts...)
}()

// addFittings puts the fittings over the image. Most images share one layer. But
// its / and /etc would replace an image's unusual ones, so that gets its own.
func (in *installation) addFittings(root *Root) error {
	recipe := store.Recipe{ID: fittingsID}
	if view := in.store.View(in.chain...); !isUsualFolder(view, ".") || !isUsualFolder(view, "etc") {
		recipe = store.Recipe{ID: store.ID(append(slices.Clone(in.chain), fittingsID)...), Lowers: in.chain}
	}
	in.keep(recipe.ID)
	root.Layers = append(root.Layers, recipe.ID)
	return in.store.Build(recipe, fillFittings)
}

func isUsualFolder(view store.View, name string) bool {
	header, err := view.Describe(name)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return header.Typeflag == tar.TypeDir && header.Mode&0o7777 == 0o755 && header.Uid == 0 && header.Gid == 0
}

func fillFittings(draft *store.Draft) error {
	for _, name := range fittedFolders {
		if err := draft.Add(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}, nil); err != nil {
			return err
		}
	}
	for _, name := range fittedFiles {
		content, err := madeUp.ReadFile(name)
		if err != nil {
			return err
		}
		header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(content))}
		if err := draft.Add(header, bytes.NewReader(content)); err != nil {
			return err
		}
	}
	return nil
}
